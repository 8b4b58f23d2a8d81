package store

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"
)

// Recheck is how often a waiting call looks at Redis without being woken. Wake-ups travel by pub/sub and can be lost,
// so this is also the most that a lost one costs.
const Recheck = time.Second

// Forever is the Timeout of a watch, which ends only with an error.
const Forever = time.Duration(math.MaxInt64)

// Wait says what a blocking call waits for, and for how long.
type Wait struct {
	// Partition holds the records whose scripts wake the call.
	Partition Partition
	// Topics are what those scripts pass to wake(). The call sleeps on the first, unless an attempt chooses with Next.On.
	Topics []string
	// Timeout may be zero, for a single attempt.
	Timeout time.Duration
}

// Next is what an attempt tells Await to do.
type Next struct {
	retry bool
	after time.Duration
	topic string
}

// Done ends the wait.
var Done = Next{}

// Retry asks for another attempt on a wake-up, or else after the delay or Recheck, whichever is shorter. No script runs
// when a lease lapses or a job comes due, so an attempt that knows of such a moment passes the time until it.
func Retry(delay time.Duration) Next { return Next{retry: true, after: min(delay, Recheck)} }

// RetryWithoutRecheck is Retry for a call that has another remedy for a lost wake-up, and so need not poll.
func RetryWithoutRecheck(delay time.Duration) Next { return Next{retry: true, after: delay} }

// On makes the call sleep on another of its topics. Wake-ups on the rest are kept until it sleeps on those.
func (n Next) On(topic string) Next {
	n.topic = topic
	return n
}

// Await is the loop of every blocking call. It makes attempts until one returns Done or an error, and sleeps between
// them. Once the time-out has passed it makes one last attempt, with final set, and ignores a request for another.
//
// A recovery hold does not end the wait before its time-out.
//
// It listens from before the first attempt, so a change that comes just after an attempt has looked is not missed. It
// fails with ErrOverloaded if too many calls of its namespace are waiting, with ErrDraining, or with the context's error.
func (s *Store) Await(ctx context.Context, wait Wait, attempt func(final bool) (Next, error)) error {
	if wait.Timeout <= 0 {
		_, err := attempt(true)
		return err
	}
	start := time.Now()
	leave, err := s.admitWaiter(ctx)
	if err != nil {
		return err
	}
	defer leave()
	listeners := s.listeners.add(wait.Partition, wait.Topics)
	defer s.listeners.remove(listeners)

	for final := false; ; final = time.Since(start) >= wait.Timeout {
		next, err := attempt(final)
		if hold, held := errors.AsType[*HoldError](err); held && !final {
			next, err = Retry(hold.Remaining), nil
		}
		if err != nil || !next.retry || final {
			return err
		}
		CallerOf(ctx).ForgetReplies()
		var woken chan struct{}
		if len(listeners) > 0 {
			woken = listeners[max(slices.Index(wait.Topics, next.topic), 0)].woken
		}
		if err := s.sleep(ctx, woken, min(next.after, wait.Timeout-time.Since(start))); err != nil {
			return err
		}
	}
}

// admitWaiter gives a call one of its namespace's places among the waiters, until leave is called.
func (s *Store) admitWaiter(ctx context.Context) (leave func(), err error) {
	namespace := string(CallerOf(ctx).Namespace)
	if !s.waiters.Take(namespace, 1) {
		return nil, fmt.Errorf("%w: this namespace has its share of waiting calls", ErrOverloaded)
	}
	return func() { s.waiters.Return(namespace, 1) }, nil
}

func (s *Store) sleep(ctx context.Context, woken <-chan struct{}, limit time.Duration) error {
	timer := time.NewTimer(limit)
	defer timer.Stop()
	select {
	case <-woken:
	case <-timer.C:
	case <-s.draining:
		return ErrDraining
	case <-ctx.Done():
	}
	return ctx.Err()
}
