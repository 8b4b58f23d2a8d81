// Package counters counts exactly: plain counters with bounds, sharded ones, and ones that count each member once.
package counters

import (
	"cmp"
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/internal/validate"
)

// ErrOverflow is the error of an add whose result cannot be held. Nothing changed.
var ErrOverflow = errors.New("the counter would overflow")

// Unset is for ever.
// parallelReads keeps one call from filling the store's room for scripts.
const parallelReads = 32

// Manager serves all counters. It is safe for concurrent use.
type Manager struct {
	store *store.Store
}

// New makes a Manager.
func New(s *store.Store) *Manager { return &Manager{store: s} }

// The kinds of key.
var plain, shard, members = store.NewKind("counter"), store.NewKind("counter-shard"), store.NewKind("counter-members")

// place is one key.
type place struct {
	store.Scope
	kind store.Kind
	name string
}

func locate(ns store.Namespace, kind store.Kind, name string) place {
	return place{ns.Locate(name), kind, name}
}

func (p place) read(script *store.Script, args ...any) store.Call {
	return store.Call{Script: script, Partition: p.Partition, Keys: []string{p.Key(p.kind, p.name)}, Args: args}
}

func (p place) write(script *store.Script, action string, request store.RequestID, args ...any) store.Call {
	call := p.read(script, args...)
	call.Receipt = request.Receipt(p.Scope, action+"-"+p.kind.String(), args...)
	return call
}

// checkWrite checks the fields that every write has.
func checkWrite(name string, requestID []byte) (store.RequestID, error) {
	request, err := store.ParseRequestID(requestID)
	return request, cmp.Or(validate.Name("name", name), err)
}

// values reads each place with a script of its own, as they share no partition.
func (m *Manager) values(ctx context.Context, places []place) ([]int64, error) {
	replies := make([]store.Reply, len(places))
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(parallelReads)
	for i, p := range places {
		reads.Go(func() (err error) {
			if err = ctx.Err(); err == nil {
				replies[i], err = m.store.Run(ctx, p.read(getScript))
			}
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	// Int panics on damaged data, which only the call's own goroutine survives.
	values := make([]int64, len(places))
	for i, reply := range replies {
		values[i] = reply.Int(0)
	}
	return values, nil
}

// take runs a script that empties a place, and gives what was there.
func (m *Manager) take(ctx context.Context, p place, script *store.Script, request store.RequestID) (int64, error) {
	reply, err := m.store.Run(ctx, p.write(script, "reset", request))
	if err != nil {
		return 0, err
	}
	return reply.Int(0), nil
}
