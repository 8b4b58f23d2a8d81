package client

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"
)

const (
	firstPause   = 20 * time.Millisecond
	longestPause = time.Second
	// steady tells an attempt that was waiting its turn from one that was failing slowly. It is longer than a server
	// waits for Redis, and than the SDK waits for a connection.
	steady = 5 * time.Second
	// longestWait is the most that a server waits in one call.
	longestWait = 24 * time.Hour
)

// retrier is the state of one request's attempts.
type retrier struct {
	*Client
	budget time.Duration // how long a run of failures may last; zero allows one attempt
	wait   time.Duration // how long the server may block, over all attempts

	attempts     int
	sentAt       time.Time // of the latest attempt
	failingSince time.Time
	pause        time.Duration
}

func retry[Reply any](ctx context.Context, r *retrier, attempt func(context.Context, time.Duration) (Reply, error)) (Reply, error) {
	var none Reply
	if err := r.interrupted(ctx, nil); err != nil {
		return none, err
	}
	start := time.Now()
	r.sentAt, r.failingSince = start, start
	var failure error
	for waitLeft := r.wait; ; waitLeft = max(r.wait-r.sentAt.Sub(start), 0) {
		r.attempts++
		reply, err := attempt(ctx, waitLeft) // The batcher limits its time.
		if err == nil {
			return reply, nil
		}
		if waitLeft > 0 && time.Since(r.sentAt) > steady {
			r.recovered()
			failure = nil
		}
		if errors.Is(failure, ErrUnavailable) {
			if e := fromStatus(err); e.turnedAway() {
				return none, fmt.Errorf("%w, and a repeat was turned away: %s", failure, e.Message)
			}
		}
		if failure, err = r.backOff(ctx, err, failure); err != nil {
			return none, err
		}
		r.sentAt = time.Now()
	}
}

// recovered starts a new run of failures from now.
func (r *retrier) recovered() { r.failingSince, r.pause = time.Now(), 0 }

// backOff takes an attempt's error and the failure before it. It pauses and returns this failure if another attempt
// should follow, and otherwise returns the call's final error.
func (r *retrier) backOff(ctx context.Context, raw, previous error) (failure, final error) {
	e := fromStatus(raw)
	if !e.transient() {
		return nil, e
	}
	if err := r.interrupted(ctx, previous); err != nil {
		return nil, err
	}
	r.pause = min(max(2*r.pause, firstPause), longestPause)
	pause := e.RetryAfter + jitter(r.pause)
	if time.Since(r.failingSince)+pause > r.budget {
		return nil, unsettled(e, previous)
	}
	select {
	case <-time.After(pause):
	case <-ctx.Done():
	case <-r.life.Done():
	}
	failure = unsettled(e, previous)
	if err := r.interrupted(ctx, failure); err != nil {
		return nil, err
	}
	// A process that was frozen during the pause must not repeat a request that the server has forgotten.
	if time.Since(r.failingSince) > r.budget+longestPause {
		return nil, failure
	}
	return failure, nil
}

// unsettled chooses the failure to report. ErrOverloaded says that nothing changed, which is not known once an
// earlier attempt went unanswered.
func unsettled(latest *Error, previous error) error {
	if errors.Is(latest, ErrOverloaded) && errors.Is(previous, ErrUnavailable) {
		return previous
	}
	return latest
}

// turnedAway reports whether a server refused the call for good without looking at it, which says nothing of what
// an earlier attempt did.
func (e *Error) turnedAway() bool {
	return errors.Is(e, ErrUnauthenticated) || errors.Is(e, ErrPermissionDenied) || errors.Is(e, ErrRecipeDisabled)
}

// interrupted is the error of a call whose context or Client has ended, with the failure that was being retried.
func (c *Client) interrupted(ctx context.Context, failure error) error {
	switch err := ended(ctx); {
	case err != nil && failure != nil:
		return fmt.Errorf("%w, after: %w", err, failure)
	case err != nil:
		return err
	case c.life.Err() != nil:
		return ErrClosed
	}
	return nil
}

// ended is ctx.Err, without the lag of the context's timer: a server can report the deadline before that fires.
func ended(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) <= 0 {
		return context.DeadlineExceeded
	}
	return nil
}

// jitter picks from the upper half of d, so that callers that failed together do not return together.
func jitter(d time.Duration) time.Duration { return d/2 + rand.N(d/2+1) }
