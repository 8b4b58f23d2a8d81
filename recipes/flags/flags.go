// Package flags keeps feature flags, and bitmaps with one bit for each user number.
package flags

import (
	"cmp"
	"context"
	"crypto/sha256"
	"embed"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/internal/validate"
)

// ErrNotFound means that a flag was never set, or was deleted.
var ErrNotFound = errors.New("no such flag")

const (
	// maxFlags keeps all of a namespace's flags within one message.
	maxFlags = 1000
	buckets  = 10_000
)

//go:embed *.lua
var sources embed.FS

var (
	setScript    = store.LoadScript(sources, "set.lua")
	deleteScript = store.LoadScript(sources, "delete.lua")
	getScript    = store.LoadScript(sources, "get.lua")
	listScript   = store.LoadScript(sources, "list.lua")
)

// The kinds of key.
var (
	flagsKind    = store.NewKind("flags")
	bitmapKind   = store.NewKind("bitmap")
	scratchKind  = store.NewTransientKind("bitmap-scratch")
	receiptsKind = store.NewTransientKind("flags-receipts")
)

// Manager serves the flags and bitmaps of every namespace.
type Manager struct {
	store   *store.Store
	watches *store.Watches[Flags]

	mu          sync.Mutex
	largeStores map[store.Namespace]int // see maxLargeStores
}

// New makes a Manager.
func New(s *store.Store) *Manager {
	return &Manager{store: s, watches: store.NewWatches[Flags](s), largeStores: map[store.Namespace]int{}}
}

// Flag is on for a share of all subjects.
type Flag struct {
	Name        string
	BasisPoints int // 0 is off, and 10,000 is on
	UpdatedAt   time.Time
}

// enabled is part of the wire contract: SDKs compute the same from their local copies.
func (f Flag) enabled(subject string) bool {
	sum := sha256.Sum256([]byte(f.Name + "\x00" + subject))
	return int(binary.BigEndian.Uint32(sum[:])%buckets) < f.BasisPoints
}

// Set makes or changes a flag.
func (m *Manager) Set(ctx context.Context, ns store.Namespace, name string, basisPoints int, requestID []byte) (Flag, error) {
	id, idErr := store.ParseRequestID(requestID)
	_, shareErr := validate.Counts{Max: buckets}.Check("basis_points", basisPoints)
	if err := cmp.Or(validate.Name("name", name), shareErr, idErr); err != nil {
		return Flag{}, err
	}
	set := changeCall(setScript, ns, name, basisPoints, maxFlags)
	set.Receipt = id.Receipt(flagScope(ns), "set-flag:"+name, basisPoints)
	reply, err := m.store.Run(ctx, set)
	switch {
	case err != nil:
		return Flag{}, err
	case reply.Status == "full":
		return Flag{}, fmt.Errorf("%w: the namespace has %d flags", store.ErrLimit, maxFlags)
	}
	return parseFlag(name, reply.Text(0)), nil
}

// Delete reports whether there was such a flag.
func (m *Manager) Delete(ctx context.Context, ns store.Namespace, name string, requestID []byte) (bool, error) {
	id, idErr := store.ParseRequestID(requestID)
	if err := cmp.Or(validate.Name("name", name), idErr); err != nil {
		return false, err
	}
	remove := changeCall(deleteScript, ns, name)
	remove.Receipt = id.Receipt(flagScope(ns), "delete-flag:"+name)
	deleted, err := m.count(ctx, remove)
	return deleted == 1, err
}

// Get reads a flag, and says whether it is on for a subject.
func (m *Manager) Get(ctx context.Context, ns store.Namespace, name, subject string) (Flag, bool, error) {
	if err := cmp.Or(validate.Name("name", name), validate.Text("subject", subject)); err != nil {
		return Flag{}, false, err
	}
	reply, err := m.store.Run(ctx, flagsCall(getScript, ns, name))
	switch {
	case err != nil:
		return Flag{}, false, err
	case reply.Status == "missing":
		return Flag{}, false, ErrNotFound
	}
	flag := parseFlag(name, reply.Text(0))
	return flag, flag.enabled(subject), nil
}

// List gives the flags whose names begin with prefix, in order.
func (m *Manager) List(ctx context.Context, ns store.Namespace, prefix string) ([]Flag, error) {
	if err := validate.Text("prefix", prefix); err != nil {
		return nil, err
	}
	reply, err := m.store.Run(ctx, flagsCall(listScript, ns, ""))
	return flagsIn(reply, prefix), err
}

// Flags are all those of a namespace at one moment.
type Flags struct {
	All      []Flag // in order
	revision string
}

// Watch sends all flags at once, and again after each change. All watchers of a namespace get the same snapshots, and must
// not change them. Redis is also polled, so a lost wake-up only delays a change, and a poll that finds none calls confirm.
func (m *Manager) Watch(ctx context.Context, ns store.Namespace, send func(*store.Snapshot[Flags]) error, confirm func() error) error {
	list := flagsCall(listScript, ns, "")
	// A kill switch matters most under overload, and a namespace has only one of these reads in flight.
	list.Exempt = true
	read := func(ctx context.Context, last *Flags) (store.Finding[Flags], error) {
		call := list
		if last != nil {
			call.Args = []any{last.revision}
		}
		reply, err := m.store.Run(ctx, call)
		if err != nil || reply.Status == "unchanged" {
			return store.Finding[Flags]{}, err
		}
		found := store.Finding[Flags]{State: &Flags{All: flagsIn(reply, ""), revision: reply.Text(0)}, Changed: true}
		for _, flag := range found.State.All {
			found.Size += 64 + len(flag.Name)
		}
		return found, nil
	}
	return m.watches.Follow(ctx, store.Watch[Flags]{
		Partition: list.Partition, Topic: list.Keys[0], Read: read, Send: send, Confirm: confirm, Exempt: true,
	})
}

// count runs a script that answers with one number.
func (m *Manager) count(ctx context.Context, call store.Call) (int64, error) {
	reply, err := m.store.Run(ctx, call)
	if err != nil {
		return 0, err
	}
	return reply.Int(0), nil
}

func flagScope(ns store.Namespace) store.Scope { return ns.Locate("flags") }

func flagsCall(script *store.Script, ns store.Namespace, args ...any) store.Call {
	scope := flagScope(ns)
	return store.Call{Script: script, Partition: scope.Partition, Keys: []string{scope.Key(flagsKind, "all")}, Args: args}
}

// changeCall has the keys that receipts.lua expects. A kill switch matters most under overload, so it is essential.
func changeCall(script *store.Script, ns store.Namespace, args ...any) store.Call {
	call := flagsCall(script, ns, args...)
	call.Keys, call.Essential = append(call.Keys, flagScope(ns).Key(receiptsKind, "")), true
	return call
}

// flagsIn reads what list.lua returns.
func flagsIn(reply store.Reply, prefix string) (flags []Flag) {
	for field := range slices.Chunk(reply.Texts(1), 2) {
		if name := field[0]; name != "" && strings.HasPrefix(name, prefix) {
			flags = append(flags, parseFlag(name, field[1]))
		}
	}
	slices.SortFunc(flags, func(a, b Flag) int { return cmp.Compare(a.Name, b.Name) })
	return flags
}

func parseFlag(name, stored string) Flag {
	basisPoints, updatedAt, _ := strings.Cut(stored, ":")
	return Flag{Name: name, BasisPoints: int(store.Number(basisPoints)), UpdatedAt: time.UnixMilli(store.Number(updatedAt))}
}
