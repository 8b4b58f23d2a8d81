package lockmgr

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/internal/validate"
)

const maxMetadata = 4 << 10

var holderCounts = validate.Counts{Min: 1, Max: 1000}

// Request asks for a lease.
type Request struct {
	Name       string
	TTL, Wait  *time.Duration
	Owner      string
	Metadata   []byte
	Shared     bool
	MaxHolders int
	RequestID  []byte
}

// Lease is a live lease. It lasts until Waited + TTL after the call that returned it began.
type Lease struct {
	ID          string
	Fence       int64
	TTL, Waited time.Duration
}

// acquisition is one call of Acquire. Retries of the same request may be running at the same time, on any instance.
type acquisition struct {
	*Manager
	lock    lock
	leaseID string
	id      string
	policy  string // mode and max_holders, as in record.lua's header
	ttl     time.Duration
	details details
	prefix  string // of the namespace's bridge

	arrived  time.Time
	wait     time.Duration
	position int64 // in the queue, once it has been there
}

// Acquire takes a lease, waiting its turn for at most r.Wait.
func (m *Manager) Acquire(ctx context.Context, ns store.Namespace, r Request) (Lease, error) {
	a, err := m.newAcquisition(ns, r)
	if err != nil {
		return Lease{}, err
	}
	lease, err := a.run(ctx)
	// Without the caller's own request id, nobody could ever use or release a lease whose reply is not delivered.
	anonymous := len(r.RequestID) == 0
	if err == nil && anonymous {
		err = ctx.Err()
	}
	if err != nil {
		a.cleanUp(ctx, err, anonymous)
		return Lease{}, err
	}
	m.seen.live(a.lock, a.id, a.arrived.Add(lease.Waited), lease.TTL)
	return lease, nil
}

func (m *Manager) newAcquisition(ns store.Namespace, r Request) (*acquisition, error) {
	arrived := time.Now()
	ttl, ttlErr := validate.LeaseTTL.Check("ttl", r.TTL)
	wait, waitErr := validate.Wait.Check("wait", r.Wait)
	request, requestErr := store.ParseRequestID(r.RequestID)
	policy, policyErr := policyOf(r, m.bridges[ns] != "")
	err := cmp.Or(validate.Name("name", r.Name), ttlErr, waitErr, validate.Text("owner", r.Owner),
		validate.Size("metadata", r.Metadata, maxMetadata), policyErr, requestErr)
	if err != nil {
		return nil, err
	}
	l := locate(ns, r.Name)
	leaseID := l.leaseID(request)
	return &acquisition{
		Manager: m, lock: l, leaseID: leaseID, id: holderID(leaseID), policy: policy, ttl: ttl,
		details: details{owner: r.Owner, metadata: r.Metadata}, prefix: m.bridges[ns],
		arrived: arrived, wait: wait,
	}, nil
}

func policyOf(r Request, bridged bool) (string, error) {
	switch {
	case r.Shared && bridged:
		return "", validate.Invalid("mode", "cannot be shared in a namespace that is bridged to redislock")
	case r.Shared:
		limit, err := holderCounts.Check("max_holders", r.MaxHolders)
		return fmt.Sprintf("s%04d", limit), err
	case r.MaxHolders != 0:
		return "", validate.Invalid("max_holders", "needs the shared mode")
	case bridged:
		return "b0000", nil
	}
	return "x0000", nil
}

// run tries until it is granted or refused. In between, it sleeps until a wake-up, a holder's expiry or its wait's end.
func (a *acquisition) run(ctx context.Context) (Lease, error) {
	var (
		out           outcome
		stopKeepAlive func()
	)
	wait := store.Wait{Partition: a.lock.Partition, Topics: []string{a.id}, Timeout: a.wait}
	err := a.store.Await(ctx, wait, func(final bool) (next store.Next, err error) {
		if out, err = a.tryAcquire(ctx, !final); !out.queued {
			return store.Done, err
		}
		if stopKeepAlive == nil {
			stopKeepAlive = a.keepAlive(a.lock, a.id, a.position)
		}
		// The local queue's refresh makes up for a lost wake-up, with one script for all of this instance's waiters.
		return store.RetryWithoutRecheck(cmp.Or(out.retryAfter, store.Forever)), nil
	})
	if stopKeepAlive != nil {
		stopKeepAlive()
	}
	return out.lease, err
}

// outcome is a lease, or else a position in the queue.
type outcome struct {
	lease      Lease
	queued     bool
	retryAfter time.Duration // 0 means only on a wake-up
}

// tryAcquire makes one attempt. If that is not granted, the caller stays in the queue, or else fails with ErrHeld.
func (a *acquisition) tryAcquire(ctx context.Context, stayQueued bool) (outcome, error) {
	if a.prefix != "" {
		return a.tryAcquireBridged(ctx, stayQueued)
	}
	reply, err := a.runScript(ctx, action(stayQueued), a.details)
	if err != nil {
		return outcome{}, err
	}
	return a.readOutcome(reply)
}

func action(stayQueued bool) string {
	if stayQueued {
		return "wait"
	}
	return "try"
}

func (a *acquisition) runScript(ctx context.Context, action string, d details) (store.Reply, error) {
	l := a.lock
	call := l.call(acquireScript, l.Key(noteKind, a.id), l.Partition.Key(fenceKind), l.Key(bridgesKind, ""))
	call.Args = []any{a.policy + "0001" + a.id, a.ttl.Milliseconds(), d.encode(), action}
	if a.position != 0 || a.prefix != "" {
		call.Args = append(call.Args, a.position, a.prefix)
	}
	// Under overload, refusing a caller that is already in the queue would stall all those behind it.
	// Its turn comes with a release, so it travels by the same lane, and often in the same pipeline.
	call.Essential, call.LeaseLane = a.position != 0, a.position != 0
	reply, err := a.store.Run(ctx, call)
	if reply.Status == "queued" || reply.Status == "turn" {
		a.position = reply.Int(0)
	}
	return reply, err
}

func (a *acquisition) readOutcome(reply store.Reply) (outcome, error) {
	switch reply.Status {
	case "granted":
		lease := Lease{ID: a.leaseID, Fence: reply.Int(0), TTL: reply.Duration(1), Waited: reply.SentAt.Sub(a.arrived)}
		return outcome{lease: lease}, nil
	case "queued":
		return outcome{queued: true, retryAfter: reply.Duration(1)}, nil
	case "held":
		return outcome{}, heldError(reply)
	case "withdrawn":
		return outcome{}, ErrWithdrawn
	case "reused":
		return outcome{}, store.ErrRequestIDReused
	case "limit":
		return outcome{}, fmt.Errorf("%w, which is %d", ErrMaxHoldersMismatch, reply.Int(0))
	case "crowded":
		return outcome{}, fmt.Errorf("%w: the lock already has 10,000 waiters", store.ErrLimit)
	}
	return outcome{}, ErrBridgeMismatch
}

func heldError(reply store.Reply) error {
	if reply.Len() == 0 {
		return fmt.Errorf("%w for the waiters ahead", ErrHeld)
	}
	if owner := decodeDetails(reply.Text(0)).owner; owner != "" {
		return fmt.Errorf("%w by %q", ErrHeld, owner)
	}
	return ErrHeld
}

// cleanUp follows a call that failed, and may have left a lease or a queue entry behind. It only saves the next waiter
// time, since whatever it fails to remove lapses by itself.
func (a *acquisition) cleanUp(ctx context.Context, cause error, anonymous bool) {
	cancelled := ctx.Err() != nil
	ctx = context.WithoutCancel(ctx)
	switch {
	case anonymous && cancelled:
		_, _ = a.withdraw(ctx, a.lock, a.id)
	case anonymous && store.OutcomeUnknown(cause):
		// This caller is still there, and should not wait for a store that just failed.
		a.background.Go(func() { _, _ = a.withdraw(ctx, a.lock, a.id) })
	case cancelled:
		// Any lease stays, because a retry may have been given it.
		_ = a.leave(ctx)
	}
}

func (a *acquisition) leave(ctx context.Context) error {
	call := a.lock.call(leaveScript, a.lock.Key(noteKind, a.id))
	call.Args, call.Essential = []any{a.id}, true
	call.LeaseLane = a.position != 0 // It must not overtake the attempt that was cut off.
	_, err := a.store.Run(ctx, call)
	return err
}
