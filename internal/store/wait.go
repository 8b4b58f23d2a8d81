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
	// Line is for a call whose attempts return RetryInLine.
	Line Line
	// Report passes on what a stream has found, or sends its heartbeat. It is called after each attempt that asks for
	// another, and after each Recheck of sleep. It may block, since the call's line goes on without it meanwhile.
	Report func() error
	// Timeout may be zero, for a single attempt.
	Timeout time.Duration
}

// Next is what an attempt tells Await to do.
type Next struct {
	retry bool
	after time.Duration
	topic string
	// inLine leaves it to the call's line to say when the next attempt is made.
	inLine bool
	// others is what Waking was given, and counted says that it was called.
	others  int
	counted bool
}

// Done ends the wait.
var Done = Next{}

// Retry asks for another attempt on a wake-up, or else after the delay or Recheck, whichever is shorter. No script runs
// when a lease lapses or a job comes due, so an attempt that knows of such a moment passes the time until it.
func Retry(delay time.Duration) Next { return Next{retry: true, after: min(delay, Recheck)} }

// RetryWithoutRecheck is Retry for a call that has another remedy for a lost wake-up, and so need not poll.
func RetryWithoutRecheck(delay time.Duration) Next { return Next{retry: true, after: delay} }

// RetryInLine is Retry for a call that found nothing, as the others in its Line would. The next wake-up, or the end of
// the delay, brings an attempt by only the first of them.
func RetryInLine(delay time.Duration) Next {
	return Next{retry: true, after: min(delay, Recheck), inLine: true}
}

// Everybody is the count for Waking when an attempt has found the answer that its whole line waits for.
const Everybody = math.MaxInt

// Waking says for how many others in the call's line the attempt has left work, and wakes that many. Zero also promises
// that new work will bring a wake-up. Without Waking, a call that had its line's turn and did not return RetryInLine
// passes the turn to the next.
func (n Next) Waking(others int) Next {
	n.others, n.counted = others, true
	return n
}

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

	place := s.lines.join(wait.Partition, wait.Line)
	defer place.leave()

	for final := false; ; final = time.Since(start) >= wait.Timeout {
		place.beginAttempt()
		next, err := attempt(final)
		if hold, held := errors.AsType[*HoldError](err); held && !final {
			next, err = Retry(hold.Remaining), nil
			next.inLine = place != nil
		}
		if errors.Is(err, ErrUnavailable) || errors.Is(err, ErrTooFewReplicas) {
			next = Done.Waking(Everybody) // One by one, the last in a long line would learn of an outage minutes late.
		}
		if err != nil || !next.retry || final {
			place.wakeOthers(next.others)
			return err
		}
		place.endAttempt(next)

		var woken chan struct{}
		if len(listeners) > 0 {
			woken = listeners[max(slices.Index(wait.Topics, next.topic), 0)].woken
		}
		limit, inLine := wait.Timeout-time.Since(start), place
		if !next.inLine {
			limit, inLine = min(limit, next.after), nil
		}
		if err := s.rest(ctx, wait.Report, woken, inLine, limit); err != nil {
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

// rest returns when it is time for a call's next attempt, and makes its reports until then. The place is nil unless the
// call sleeps in its line.
func (s *Store) rest(ctx context.Context, report func() error, woken <-chan struct{}, place *place, limit time.Duration) error {
	for start := time.Now(); ; {
		longest := Forever
		if report != nil {
			if err := report(); err != nil {
				return err
			}
			longest = Recheck
		}
		CallerOf(ctx).ForgetReplies()
		left := limit - time.Since(start)
		timedOut, err := s.sleep(ctx, woken, place.lieDown(), min(left, longest))
		if hasTurn := place.getUp(); err != nil || hasTurn || !timedOut || left <= longest {
			return err
		}
	}
}

func (s *Store) sleep(ctx context.Context, woken, turn <-chan struct{}, limit time.Duration) (timedOut bool, err error) {
	timer := time.NewTimer(limit)
	defer timer.Stop()
	select {
	case <-woken:
	case <-turn:
	case <-timer.C:
		timedOut = true
	case <-s.draining:
		return false, ErrDraining
	case <-ctx.Done():
	}
	return timedOut, ctx.Err()
}
