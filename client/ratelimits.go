package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

// ErrRateLimited means that [Client.Wait] would have had to wait past its context's deadline.
var ErrRateLimited = errors.New("tenure: rate limited")

// RateLimitAlgorithm says how an allowance comes back.
type RateLimitAlgorithm int32

const (
	// TokenBucket refills steadily, up to Burst. Any span of time admits at most Burst + rate × time.
	TokenBucket = RateLimitAlgorithm(tenurev1.RateLimitAlgorithm_RATE_LIMIT_ALGORITHM_UNSPECIFIED)
	// FixedWindow refills at once, a Period after the window's first call. Twice the Limit can pass around its end.
	FixedWindow = RateLimitAlgorithm(tenurev1.RateLimitAlgorithm_RATE_LIMIT_ALGORITHM_FIXED_WINDOW)
	// SlidingWindow admits at most Limit in any span of one Period. Its Limit is at most 10,000.
	SlidingWindow = RateLimitAlgorithm(tenurev1.RateLimitAlgorithm_RATE_LIMIT_ALGORITHM_SLIDING_WINDOW)
)

// RateLimit is a limit, and one call's share of it. Calls with the same name, Algorithm and Period share an allowance.
type RateLimit struct {
	// Limit is the cost allowed per Period. It is required.
	Limit int
	// Period is from 100 ms to 31 days. The default is 1 s.
	Period time.Duration
	// Algorithm defaults to [TokenBucket].
	Algorithm RateLimitAlgorithm
	// Burst is a token bucket's size. The default is Limit.
	Burst int
	// Cost is what the call uses. The default is 1.
	Cost int
}

// RateLimitDecision is the answer for one call.
type RateLimitDecision struct {
	Allowed bool
	// Remaining is what is left of the allowance, after anything that the call used.
	Remaining int
	// RetryAfter is how long until the cost would be allowed, if nobody else calls. It is zero when it is allowed.
	RetryAfter time.Duration
	// ResetAfter is how long until the allowance is whole again, if nobody calls.
	ResetAfter time.Duration
}

// Allow takes the whole cost from a name's allowance, or nothing. A refusal is not an error.
func (c *Client) Allow(ctx context.Context, name string, limit RateLimit) (RateLimitDecision, error) {
	reply, err := call(ctx, c, c.rateLimits.UseRateLimit, &tenurev1.UseRateLimitRequest{
		Name: name, Algorithm: tenurev1.RateLimitAlgorithm(limit.Algorithm), Period: optional(limit.Period),
		Limit: saturate(limit.Limit), Burst: saturate(limit.Burst), Cost: saturate(limit.Cost), RequestId: newRequestID(),
	})
	return rateDecision(reply.GetDecision()), err
}

// Wait repeats [Client.Allow] after each RetryAfter until it is allowed. Waiters are served in no particular order. It
// returns [ErrRateLimited] at once if the next try would come after ctx's deadline.
func (c *Client) Wait(ctx context.Context, name string, limit RateLimit) error {
	for {
		decision, err := c.Allow(ctx, name, limit)
		if err != nil || decision.Allowed {
			return err
		}
		if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < decision.RetryAfter {
			return fmt.Errorf("%w for %s, which is past the deadline", ErrRateLimited, decision.RetryAfter)
		}
		select {
		case <-time.After(decision.RetryAfter):
		case <-ctx.Done():
		case <-c.retries.Life.Done():
		}
	}
}

// PeekRateLimit says whether [Client.Allow] would allow the call, and uses nothing.
func (c *Client) PeekRateLimit(ctx context.Context, name string, limit RateLimit) (RateLimitDecision, error) {
	reply, err := call(ctx, c, c.rateLimits.PeekRateLimit, &tenurev1.PeekRateLimitRequest{
		Name: name, Algorithm: tenurev1.RateLimitAlgorithm(limit.Algorithm), Period: optional(limit.Period),
		Limit: saturate(limit.Limit), Burst: saturate(limit.Burst), Cost: saturate(limit.Cost),
	})
	return rateDecision(reply.GetDecision()), err
}

// ResetRateLimit makes a name's allowance under that limit whole again.
func (c *Client) ResetRateLimit(ctx context.Context, name string, limit RateLimit) error {
	_, err := call(ctx, c, c.rateLimits.ResetRateLimit, &tenurev1.ResetRateLimitRequest{
		Name: name, Algorithm: tenurev1.RateLimitAlgorithm(limit.Algorithm), Period: optional(limit.Period), RequestId: newRequestID(),
	})
	return err
}

func rateDecision(d *tenurev1.RateLimitDecision) RateLimitDecision {
	return RateLimitDecision{
		Allowed: d.GetAllowed(), Remaining: int(d.GetRemaining()),
		RetryAfter: d.GetRetryAfter().AsDuration(), ResetAfter: d.GetResetAfter().AsDuration(),
	}
}
