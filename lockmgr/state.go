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
	return m.read(ctx, locate(ns, name), false)
}

func (m *Manager) read(ctx context.Context, l lock, watch bool) (State, error) {
	call := l.call(getScript)
	call.Args = []any{watch}
	reply, err := m.store.Run(ctx, call)
	if err != nil {
		return State{}, err
	}
	state := State{Name: l.name, Waiters: int(reply.Int(0)), Shared: reply.Text(1) == "s", MaxHolders: int(reply.Int(2))}
	for i := 3; i < reply.Len(); i += 5 {
		d := decodeDetails(reply.Text(i + 4))
		state.Holders = append(state.Holders, Holder{
			Owner: d.owner, Metadata: d.metadata, Fence: reply.Int(i), AcquiredAt: time.UnixMilli(reply.Int(i + 1)),
			Remaining: reply.Duration(i + 2), Revoked: reply.Int(i+3) == 1,
		})
	}
	slices.SortFunc(state.Holders, func(a, b Holder) int { return cmp.Compare(a.Fence, b.Fence) })
	return state, nil
}

// List gives a page of held locks, and the token of the next page.
func (m *Manager) List(ctx context.Context, ns store.Namespace, page store.Page) ([]State, string, error) {
	return store.List(ctx, m.store, ns, lockKind, page, func(ctx context.Context, name string) (State, int, error) {
		state, err := m.read(ctx, locate(ns, name), false)
		size := 0
		for _, holder := range state.Holders {
			size += 64 + len(name) + len(holder.Owner) + len(holder.Metadata)
		}
		return state, size, err
	})
}

// Watch sends the lock's state, and then each state whose holders differ from the last, until it fails.
func (m *Manager) Watch(ctx context.Context, ns store.Namespace, name string, send func(State) error) error {
	if err := validate.Name("name", name); err != nil {
		return err
	}
	l := locate(ns, name)
	var last *State
	wait := store.Wait{Partition: l.Partition, Topics: []string{l.key}, Timeout: store.Forever}
	return m.store.Await(ctx, wait, func(bool) (store.Next, error) {
		state, err := m.read(ctx, l, true)
		if err == nil && (last == nil || !slices.EqualFunc(last.Holders, state.Holders, sameLease)) {
			err = send(state)
		}
		last = &state
		untilLapse := store.Forever
		for _, holder := range state.Holders {
			untilLapse = min(untilLapse, holder.Remaining+time.Millisecond)
		}
		return store.Retry(untilLapse), err
	})
}

func sameLease(a, b Holder) bool { return a.Fence == b.Fence && a.Revoked == b.Revoked }
