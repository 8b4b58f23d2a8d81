// Package counters counts exactly: single counters with bounds, sharded ones, and ones that count each member once.
package counters

import (
	"cmp"
	"context"
	"errors"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/internal/validate"
)

// ErrOverflow is the error of an add whose result cannot be held. Nothing changed.
var ErrOverflow = errors.New("the counter would overflow")

// Manager serves all counters. It is safe for concurrent use.
type Manager struct {
	store *store.Store
}

// New makes a Manager.
func New(s *store.Store) *Manager { return &Manager{store: s} }

// The kinds of key.
var (
	counterKind = store.NewKind("counter")
	shardKind   = store.NewKind("counter-shard")
	membersKind = store.NewKind("counter-members")
)

// location says where a counter, a shard or a set of members is stored.
type location struct {
	store.Scope
	kind store.Kind
	name string
}

func locate(ns store.Namespace, kind store.Kind, name string) location {
	return location{ns.Locate(name), kind, name}
}

func (at location) read(script *store.Script, args ...any) store.Call {
	return store.Call{Script: script, Partition: at.Partition, Keys: []string{at.Key(at.kind, at.name)}, Args: args}
}

func (at location) write(script *store.Script, action string, request store.RequestID, args ...any) store.Call {
	call := at.read(script, args...)
	call.Receipt = request.Receipt(at.Scope, action+"-"+at.kind.String(), args...)
	return call
}

// checkWrite checks the fields that every write has.
func checkWrite(name string, requestID []byte) (store.RequestID, error) {
	request, err := store.ParseRequestID(requestID)
	return request, cmp.Or(validate.Name("name", name), err)
}

// values reads each location with a script of its own, as they share no partition.
func (m *Manager) values(ctx context.Context, locations []location) ([]int64, error) {
	values := make([]int64, len(locations))
	if err := store.ReadEach(ctx, len(locations), func(ctx context.Context, i int) error {
		reply, err := m.store.Run(ctx, locations[i].read(getScript))
		if err == nil {
			values[i] = reply.Int(0)
		}
		return err
	}); err != nil {
		return nil, err
	}
	return values, nil
}

// reset runs a script that empties a location, and gives what was there.
func (m *Manager) reset(ctx context.Context, at location, script *store.Script, request store.RequestID) (int64, error) {
	reply, err := m.store.Run(ctx, at.write(script, "reset", request))
	if err != nil {
		return 0, err
	}
	return reply.Int(0), nil
}
