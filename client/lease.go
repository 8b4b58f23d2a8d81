package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/tenure-dev/tenure/client/internal/renewal"
	"github.com/tenure-dev/tenure/client/internal/retry"
	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

// Lease is a held lock. It is renewed until Unlock, and is safe for concurrent use.
type Lease struct {
	client *Client
	name   string
	id     string
	fence  int64
	// requestID is set if the acquire took several attempts. An earlier one may still be on its way, and would take
	// the lock again after a release by id.
	requestID []byte
	keeper    *renewal.Keeper

	unlock   sync.Once
	unlocked error
}

// Name is the lock's name.
func (l *Lease) Name() string { return l.name }

// Fence is higher than that of any earlier lease on this name. Pass it to the protected resource, which should refuse
// a fence lower than the highest that it has seen.
func (l *Lease) Fence() int64 { return l.fence }

// Context ends when the lease does, and before the lock can pass to another holder, unless it is revoked by force or
// Redis forgets it. Its [context.Cause] matches [ErrLeaseLost] after a loss, [ErrClosed] after the Client's Close, and
// [context.Canceled] after Unlock.
func (l *Lease) Context() context.Context { return l.keeper.Context() }

// Deadline is when Context will end unless a renewal succeeds first. It is a tenth of the TTL before the earliest time
// at which the lease can lapse. It moves closer if the wall clock jumps ahead, as it does when a suspended machine wakes.
func (l *Lease) Deadline() time.Time { return l.keeper.Deadline() }

// Unlock ends Context and then releases the lock. It works even if ctx has ended, and a repeat returns the first result.
//
// The error matches [ErrLeaseLost] if the lease did not last until now, so that another holder may have overlapped.
// After [ErrUnavailable] the lease did last, and lapses by itself.
func (l *Lease) Unlock(ctx context.Context) error {
	l.unlock.Do(func() {
		loss := l.keeper.Stop()
		// A lost lease is released too: if it was revoked, or only the replies were lost, it still blocks others.
		l.unlocked = cmp.Or(loss, l.release(context.WithoutCancel(ctx)))
	})
	return l.unlocked
}

func (l *Lease) release(ctx context.Context) error {
	c := l.client
	request := &tenurev1.ReleaseLockRequest{Name: l.name, RequestId: l.requestID}
	if l.requestID == nil {
		request.LeaseId = l.id
	}
	// After one TTL there is nothing left to release.
	loop := retry.Loop{Policy: c.retries.Within(l.keeper.TTL())}
	reply, err := retry.Do(ctx, &loop, func(ctx context.Context, _ time.Duration) (*tenurev1.ReleaseLockResponse, error) {
		return c.locks.ReleaseLock(ctx, request)
	})
	// After a repeat on either hop, the first send may be what ended the lease.
	if err == nil && !reply.GetReleased() && !reply.GetResent() && loop.Attempts == 1 {
		return fmt.Errorf("%w: it had ended before Unlock", ErrLeaseLost)
	}
	return err
}

// run calls work and then unlocks. It returns work's error, and the cause if the lease did not last.
func (l *Lease) run(work func(context.Context, int64) error) (err, loss error) {
	defer func() {
		if unlocked := l.Unlock(l.Context()); errors.Is(unlocked, ErrLeaseLost) {
			loss = unlocked
		} else {
			loss = l.keeper.Stop()
		}
	}()
	return work(l.Context(), l.fence), nil
}

func (c *Client) renew(ctx context.Context, l *Lease, ttl time.Duration) (time.Duration, error) {
	reply, err := c.locks.RenewLock(ctx, &tenurev1.RenewLockRequest{Name: l.name, LeaseId: l.id, Ttl: optional(ttl)})
	// A delayed attempt at the acquire can bring back the id of a lease that ended, but not its fence.
	if err == nil && reply.GetLease().GetFence() != l.fence {
		return 0, &Error{
			Code: codes.FailedPrecondition, Reason: tenurev1.ErrorReason_ERROR_REASON_LEASE_LOST.String(),
			Message: "the lease is lost: it ended and was granted again",
		}
	}
	return reply.GetLease().GetTtl().AsDuration(), err
}
