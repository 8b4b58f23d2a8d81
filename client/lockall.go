package client

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// Leases are several locks that are held together.
type Leases struct {
	leases []*Lease // by name
	ctx    context.Context
	cancel context.CancelCauseFunc
}

// LockAll takes every named lock or none. It takes them in sorted order, so callers of LockAll cannot deadlock each
// other, and holds the earlier ones while it waits for the later. A repeated name counts once, and options.Wait limits
// the whole call.
func (c *Client) LockAll(ctx context.Context, names []string, options LockOptions) (*Leases, error) {
	if len(names) == 0 {
		return nil, invalid("names", "must have at least one name")
	}
	all := &Leases{}
	all.ctx, all.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	// The wait for a later lock ends if an earlier one is lost.
	waiting, stopWaiting := context.WithCancel(ctx)
	defer stopWaiting()
	defer context.AfterFunc(all.ctx, stopWaiting)()

	giveUp := time.Now().Add(options.Wait)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		lease, err := c.Lock(waiting, name, options)
		if err == nil {
			all.add(lease)
		}
		if loss := context.Cause(all.ctx); loss != nil {
			err = loss
		}
		if err != nil {
			_ = all.Unlock(ctx)
			return nil, err
		}
		if options.Wait > 0 {
			options.Wait = max(time.Until(giveUp), time.Nanosecond)
		}
	}
	return all, nil
}

func (all *Leases) add(lease *Lease) {
	all.leases = append(all.leases, lease)
	context.AfterFunc(lease.Context(), func() { all.cancel(context.Cause(lease.Context())) })
}

// Fence is the fence of one of the locks, or 0 if it is not among them.
func (all *Leases) Fence(name string) int64 {
	for _, lease := range all.leases {
		if lease.name == name {
			return lease.fence
		}
	}
	return 0
}

// Context ends with the first of the leases, and has the same cause. The others are held until Unlock.
func (all *Leases) Context() context.Context { return all.ctx }

// Unlock ends Context and releases every lock. It joins the errors of [Lease.Unlock].
func (all *Leases) Unlock(ctx context.Context) error {
	all.cancel(nil)
	errs := make([]error, len(all.leases))
	var releases sync.WaitGroup
	for i, lease := range all.leases {
		releases.Go(func() { errs[i] = lease.Unlock(ctx) })
	}
	releases.Wait()
	return errors.Join(errs...)
}
