package jobs

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/internal/validate"
)

// ErrClaimLost means that the caller does not hold the job, which another may be running.
var ErrClaimLost = errors.New("the claim is over: it lapsed, or the job was acknowledged, failed or cancelled")

// A claim id is an ID of its request, then the 16 digits of the microsecond of its grant.
const claimLength = store.IDLength + 16

// An unset backoff goes to fail.lua as -1 ms, which stands for one that doubles with each attempt.
var backoffs = validate.Durations{Max: delays.Max, Default: -time.Millisecond}

// Hold names a job and the claim on it.
type Hold struct {
	Queue, JobID, ClaimID string
}

// Failure says how an attempt failed.
type Failure struct {
	Reason  string
	Backoff *time.Duration
	Dead    bool // whatever attempts are left
}

// Extend makes a claim last for at least ttl from now, and returns what it has left.
func (m *Manager) Extend(ctx context.Context, ns store.Namespace, h Hold, ttl *time.Duration) (time.Duration, error) {
	claimTTL, err := validate.LeaseTTL.Check("claim_ttl", ttl)
	if err := cmp.Or(h.check(), err); err != nil {
		return 0, err
	}
	reply, err := m.runHeld(ctx, call(extendScript, ns, h.Queue, h.JobID, h.ClaimID, claimTTL.Milliseconds()))
	if err != nil {
		return 0, err
	}
	return reply.Duration(0), nil
}

// Acknowledge removes a job whose work is done.
func (m *Manager) Acknowledge(ctx context.Context, ns store.Namespace, h Hold) error {
	if err := h.check(); err != nil {
		return err
	}
	acknowledge := call(acknowledgeScript, ns, h.Queue, h.JobID, h.ClaimID)
	acknowledge.Receipt = h.receipt(ns, "acknowledge-job")
	_, err := m.runHeld(ctx, acknowledge)
	return err
}

// Fail ends an attempt, and reports whether the job is now dead.
func (m *Manager) Fail(ctx context.Context, ns store.Namespace, h Hold, f Failure) (dead bool, err error) {
	backoff, err := backoffs.Check("backoff", f.Backoff)
	if err := cmp.Or(h.check(), validate.Text("reason", f.Reason), err); err != nil {
		return false, err
	}
	fail := call(failScript, ns, h.Queue, h.JobID, h.ClaimID, cmp.Or(f.Reason, "no reason was given"), backoff.Milliseconds(), f.Dead)
	fail.Receipt = h.receipt(ns, "fail-job")
	reply, err := m.runHeld(ctx, fail)
	return reply.Status == "dead", err
}

func (m *Manager) runHeld(ctx context.Context, c store.Call) (store.Reply, error) {
	c.Essential = true
	reply, err := m.store.Run(ctx, c)
	if reply.Status == "lost" {
		return store.Reply{}, ErrClaimLost
	}
	return reply, err
}

// receipt needs no request id from the caller: a claim on a job ends only once, so the two ids name the request.
func (h Hold) receipt(ns store.Namespace, action string) store.Receipt {
	return store.RequestID(h.ClaimID+h.JobID).Receipt(ns.Locate(h.Queue), action)
}

// check demands a final digit, because an unclaimed job's header has dashes where the claim id would be.
func (h Hold) check() error {
	if err := checkJob(h.Queue, h.JobID); err != nil {
		return err
	}
	if id := h.ClaimID; len(id) != claimLength || id[claimLength-1] < '0' || id[claimLength-1] > '9' {
		return validate.Invalid("claim_id", "must be the %d bytes that ClaimJobs gave", claimLength)
	}
	return nil
}
