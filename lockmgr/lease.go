package lockmgr

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/internal/validate"
)

// Renew makes a live lease last at least ttl from now.
func (m *Manager) Renew(ctx context.Context, ns store.Namespace, name, leaseID string, want *time.Duration) (Lease, error) {
	ttl, err := validate.LeaseTTL.Check("ttl", want)
	if err := cmp.Or(validate.Name("name", name), validate.Name("lease_id", leaseID), err); err != nil {
		return Lease{}, err
	}
	l, id := locate(ns, name), holderID(leaseID)
	m.seen.renewing(l, id)
	lease, err := m.renew(ctx, l, id, ttl)
	if errors.Is(err, ErrLeaseLost) {
		m.countLoss(l, id)
	}
	lease.ID = leaseID
	return lease, err
}

func (m *Manager) renew(ctx context.Context, l lock, id string, ttl time.Duration) (Lease, error) {
	prefix := m.bridges[l.ns]
	reply, err := m.store.Run(ctx, store.Call{
		Script: renewScript, Partition: l.Partition, Keys: []string{l.key},
		Args: []any{id, ttl.Milliseconds(), prefix != ""}, Essential: true,
	})
	if err != nil {
		return Lease{}, err
	}
	switch reply.Status {
	case "lost":
		return Lease{}, fmt.Errorf("%w: it lapsed or was ended", ErrLeaseLost)
	case "revoked":
		m.seen.revoked(l, id)
		if reason := decodeDetails(reply.Text(0)).reason; reason != "" {
			return Lease{}, fmt.Errorf("%w: an operator revoked it: %q", ErrLeaseLost, reason)
		}
		return Lease{}, fmt.Errorf("%w: an operator revoked it", ErrLeaseLost)
	case "bridge":
		return Lease{}, ErrBridgeMismatch
	}
	lease := Lease{Fence: reply.Int(0), TTL: reply.Duration(1)}
	m.seen.live(l, id, reply.SentAt, lease.TTL)
	if prefix != "" {
		err = m.extendKeyLock(ctx, l, id, decodeDetails(reply.Text(2)).keyLock, lease.TTL)
	}
	return lease, err
}

// Released is the answer to a release.
type Released struct {
	Ended  bool // this call ended a live lease
	Resent bool // an earlier send of this same call may have ended it

	left time.Duration // of the lease that it ended, if the script was asked
}

// Release ends the lease with leaseID, or else withdraws the acquire with requestID.
func (m *Manager) Release(ctx context.Context, ns store.Namespace, name, leaseID string, requestID []byte) (Released, error) {
	if err := cmp.Or(validate.Name("name", name), validate.Text("lease_id", leaseID)); err != nil {
		return Released{}, err
	}
	if (leaseID == "") == (len(requestID) == 0) {
		return Released{}, validate.Invalid("lease_id", "or request_id is required, but not both")
	}
	l := locate(ns, name)
	if leaseID != "" {
		id := holderID(leaseID)
		return m.judgeRelease(l, id, func(askLeft bool) (Released, error) { return m.release(ctx, l, id, askLeft) })
	}
	request, err := store.ParseRequestID(requestID)
	if err != nil {
		return Released{}, err
	}
	id := holderID(l.leaseID(request))
	return m.judgeRelease(l, id, func(bool) (Released, error) { return m.withdraw(ctx, l, id) })
}

// release hands the lock on quickly when the next waiter is on this instance. That waiter is woken as soon as the
// release is queued, so that its acquire can follow in the same pipeline, and Redis publishes nothing for it.
func (m *Manager) release(ctx context.Context, l lock, id string, askLeft bool) (Released, error) {
	call, next := l.call(releaseScript), m.firstLocalWaiter(l)
	call.Args, call.Essential = []any{id}, true
	if next != "" || askLeft {
		call.Args, call.WakeWhenQueued = append(call.Args, next), next
	}
	reply, err := m.runEnding(ctx, l, call)
	// The waiter's acquire may have overtaken the release. So if it is the head, or may be, it is woken once more.
	if next != "" && (err != nil || reply.Resent || reply.Len() > 2) {
		m.store.Wake(next)
	}
	return m.finishRelease(ctx, reply, err)
}

func (m *Manager) withdraw(ctx context.Context, l lock, id string) (Released, error) {
	call := l.call(withdrawScript, l.Key(noteKind, id))
	call.Args, call.Essential = []any{id, m.store.ReplayWindow().Milliseconds()}, true
	reply, err := m.runEnding(ctx, l, call)
	return m.finishRelease(ctx, reply, err)
}

func (m *Manager) finishRelease(ctx context.Context, reply store.Reply, err error) (Released, error) {
	if err != nil || reply.Status == "absent" {
		return Released{Resent: reply.Resent}, err
	}
	m.dropKeyLockOf(ctx, reply.Text(0))
	released := Released{Ended: true, Resent: reply.Resent, left: store.Forever}
	if reply.Len() > 1 {
		released.left = reply.Duration(1)
	}
	return released, nil
}

// Revocation names a lease by its fence, so that it cannot hit a successor.
type Revocation struct {
	Name      string
	Fence     int64
	Force     bool
	Reason    string
	RequestID []byte
}

// Revoke stops a lease's renewal, or with Force ends it. It reports whether the lease was live.
func (m *Manager) Revoke(ctx context.Context, ns store.Namespace, r Revocation) (bool, error) {
	request, err := store.ParseRequestID(r.RequestID)
	if err := cmp.Or(validate.Name("name", r.Name), validate.Text("reason", r.Reason), err); err != nil {
		return false, err
	}
	if r.Fence < 1 || r.Fence >= 1<<53 {
		return false, validate.Invalid("fence", "must be the holder's fence, from 1 to 2^53, not %d", r.Fence)
	}
	l := locate(ns, r.Name)
	call := l.call(revokeScript)
	call.Args, call.Essential = []any{fmt.Sprintf("%016d", r.Fence), r.Force, r.Reason}, true
	call.Receipt = request.Receipt(l.Scope, "revoke-lock", call.Args...)
	reply, err := m.runEnding(ctx, l, call)
	if err != nil || reply.Status == "absent" {
		return false, err
	}
	m.dropKeyLockOf(ctx, reply.Text(0))
	return true, nil
}
