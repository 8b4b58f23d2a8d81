package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

const defaultTTL = 30 * time.Second

// grant is a lease or a claim as a server gave it.
type grant struct {
	ttl    time.Duration // as asked for; zero is the server's default
	sentAt time.Time     // of the attempt that won
	waited time.Duration // from the reply
	left   time.Duration // the reply's TTL
	// lost is ErrLeaseLost or ErrClaimLost. The cause of a loss matches it, and a renewal that fails with it is the last.
	lost error
	// renew makes one attempt through a stub, and returns the reply's TTL.
	renew func(context.Context) (time.Duration, error)
}

// keeper renews a grant until stop, and ends ctx before anyone else could be given it. Between renewals it is only
// timers.
type keeper struct {
	grant
	client *Client

	ctx          context.Context // for the work that the grant protects
	cancel       context.CancelCauseFunc
	renewalTimer *time.Timer
	// Most grants end before their first renewal, so these are made then, under mu.
	renewals      context.Context
	stopRenewals  context.CancelFunc
	deadlineTimer *time.Timer

	mu      sync.Mutex
	expiry  time.Time // the earliest at which Redis could end the grant
	failure error     // of the latest renewal
	over    bool
	loss    error
}

// keep starts to renew g. The keeper's ctx is a child of parent. A grant that arrived late is renewed first, under ctx.
// After an error the caller should give the grant back.
func (c *Client) keep(ctx, parent context.Context, g grant) (*keeper, error) {
	g.ttl = cmp.Or(g.ttl, defaultTTL)
	k := &keeper{grant: g, client: c, expiry: g.sentAt.Add(min(g.waited, time.Since(g.sentAt)) + g.left)}
	// The server's clock measured the wait, so over a long one its drift from ours could outgrow the margin.
	if time.Until(k.expiry) < g.ttl/2 || g.waited > 10*g.ttl {
		if err := k.confirm(ctx); err != nil {
			return nil, err
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if !c.adopt(k) {
		return nil, ErrClosed
	}
	k.ctx, k.cancel = context.WithCancelCause(parent)
	k.renewalTimer = time.AfterFunc(k.untilRenewal(), k.renewOnce)
	return k, nil
}

func (k *keeper) confirm(ctx context.Context) error {
	r := retrier{Client: k.client, budget: min(k.ttl, k.client.retryFor)}
	left, err := retry(ctx, &r, func(ctx context.Context, _ time.Duration) (time.Duration, error) { return k.renew(ctx) })
	if err != nil {
		return err
	}
	if k.expiry = r.sentAt.Add(left); k.untilDeadline() <= 0 {
		return fmt.Errorf("%w: the server takes longer to answer than the TTL of %v allows", k.lost, k.ttl)
	}
	return nil
}

// margin covers the drift between clocks, a late timer, and the time that work takes to notice its context.
func (k *keeper) margin() time.Duration        { return k.ttl / 10 }
func (k *keeper) untilDeadline() time.Duration { return time.Until(k.expiry) - k.margin() }
func (k *keeper) untilRenewal() time.Duration  { return time.Until(k.expiry) - k.ttl*2/3 }

// deadline is when ctx will end unless a renewal succeeds first.
func (k *keeper) deadline() time.Time {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.expiry.Add(-k.margin())
}

// renewOnce sets the time of the next attempt before it makes this one. So a silent server does not use up the time
// in which another could answer, and a slow answer still counts.
func (k *keeper) renewOnce() {
	if !k.client.enter() {
		return
	}
	defer k.client.background.Done()
	if !k.scheduleRetry() {
		return
	}
	sentAt := time.Now()
	left, err := k.renew(k.renewals)

	k.mu.Lock()
	defer k.mu.Unlock()
	switch expiry := sentAt.Add(left); {
	case !k.alive():
	case err != nil:
		if k.failure = fromStatus(err); errors.Is(k.failure, k.lost) {
			k.finish(k.failure)
		}
	case expiry.After(k.expiry):
		k.expiry, k.failure = expiry, nil
		k.deadlineTimer.Reset(k.untilDeadline())
		k.renewalTimer.Reset(k.untilRenewal())
	}
}

func (k *keeper) scheduleRetry() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if !k.alive() {
		return false
	}
	if k.renewals == nil {
		// Renewal outlasts the caller's context, because cancelled work takes time to stop.
		k.renewals, k.stopRenewals = context.WithCancel(context.WithoutCancel(k.ctx))
		k.deadlineTimer = time.AfterFunc(k.untilDeadline(), k.checkDeadline)
	}
	k.renewalTimer.Reset(jitter(min(k.ttl/12, longestPause)))
	return true
}

func (k *keeper) checkDeadline() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.alive()
}

// alive ends the grant if its deadline has passed, which a process that was frozen can see before the timer fires.
// The caller holds mu.
func (k *keeper) alive() bool {
	switch {
	case k.over || k.untilDeadline() > 0:
	case k.failure != nil:
		k.finish(fmt.Errorf("%w: it was not renewed in time: %s", k.lost, fromStatus(k.failure).Message))
	default:
		k.finish(fmt.Errorf("%w: it was not renewed in time", k.lost))
	}
	return !k.over
}

// stop ends ctx and the renewals. It returns the cause if the grant was lost first, and is safe to repeat.
func (k *keeper) stop() error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.alive() {
		k.finish(nil)
	}
	return k.loss
}

func (k *keeper) lose(cause error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.alive() {
		k.finish(cause)
	}
}

func (k *keeper) finish(loss error) {
	k.over, k.loss = true, loss
	k.cancel(loss)
	k.renewalTimer.Stop()
	if k.renewals != nil {
		k.stopRenewals()
		k.deadlineTimer.Stop()
	}
	k.client.forget(k)
}

// adopt lists a keeper for Close to end. It is refused once Close has begun.
func (c *Client) adopt(k *keeper) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closing {
		c.keepers[k] = struct{}{}
	}
	return !c.closing
}

func (c *Client) forget(k *keeper) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.keepers, k)
}
