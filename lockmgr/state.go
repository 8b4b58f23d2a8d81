package lockmgr

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/internal/validate"
)

// State is one lock at one moment.
type State struct {
	Name       string
	Holders    []Holder // by rising fence
	Waiters    int
	Shared     bool
	MaxHolders int
}

// Holder is what anyone may know of a lease.
type Holder struct {
	Owner      string
	Metadata   []byte
	Fence      int64
	AcquiredAt time.Time
	Remaining  time.Duration
	Revoked    bool
}

// Get reads a lock.
func (m *Manager) Get(ctx context.Context, ns store.Namespace, name string) (State, error) {
	if err := validate.Name("name", name); err != nil {
		return State{}, err
	}
	return m.newReading(locate(ns, name), nil).finish(ctx)
}

// List gives a page of held locks, and the token of the next page. One step tells how large a lock is, so only those that
// fit on the page are read to the end.
func (m *Manager) List(ctx context.Context, ns store.Namespace, page store.Page) ([]State, string, error) {
	readings, next, err := store.List(ctx, m.store, ns, lockKind, page, func(ctx context.Context, name string) (*reading, int, error) {
		r := m.newReading(locate(ns, name), nil)
		err := r.step(ctx)
		return r, r.size, err
	})
	if err != nil {
		return nil, "", err
	}
	states := make([]State, len(readings))
	err = store.ReadEach(ctx, len(readings), func(ctx context.Context, i int) (err error) {
		states[i], err = readings[i].finish(ctx)
		return err
	})
	return slices.DeleteFunc(states, func(s State) bool { return len(s.Holders) == 0 }), next, err
}

// Watch sends the lock's state, and then each state whose holders differ from the last, until it fails. All watchers of
// a lock get the same snapshots, and must not change them.
func (m *Manager) Watch(ctx context.Context, ns store.Namespace, name string, send func(*store.Snapshot[State]) error) error {
	if err := validate.Name("name", name); err != nil {
		return err
	}
	l := locate(ns, name)
	read := func(ctx context.Context, last *State) (store.Finding[State], error) {
		var known []Holder
		if last != nil {
			known = last.Holders
		}
		r := m.newReading(l, known)
		r.watching = true
		state, err := r.finish(ctx)
		found := store.Finding[State]{State: &state, Size: r.size, Changed: !slices.EqualFunc(known, state.Holders, sameLease)}
		if len(state.Holders) > 0 {
			first := slices.MinFunc(state.Holders, func(a, b Holder) int { return cmp.Compare(a.Remaining, b.Remaining) })
			found.ChangesIn = first.Remaining + time.Millisecond
		}
		return found, err
	}
	return m.watches.Follow(ctx, store.Watch[State]{Partition: l.Partition, Topic: l.key, Read: read, Send: send})
}

func sameLease(a, b Holder) bool { return a.Fence == b.Fence && a.Revoked == b.Revoked }
