// Package cache keeps copies of values that are costly to load, and lets one caller at a time load each. Its promises
// hold on a Redis that evicts.
package cache

import (
	"cmp"
	"context"
	"embed"
	"math/rand/v2"
	"time"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/internal/validate"
)

const maxValue = 1 << 20

var (
	freshTTL = validate.Durations{Min: time.Millisecond, Max: 365 * validate.Day, Default: 5 * time.Minute}
	staleTTL = validate.Durations{Max: 365 * validate.Day}
)

//go:embed *.lua
var sources embed.FS

var (
	getScript    = store.LoadScript(sources, "get.lua")
	setScript    = store.LoadScript(sources, "set.lua")
	deleteScript = store.LoadScript(sources, "delete.lua")
)

var entryKind = store.NewKind("cache")

// Manager serves the cache of every namespace.
type Manager struct {
	store *store.Store
}

// New makes a Manager.
func New(s *store.Store) *Manager { return &Manager{store: s} }

// Content is an entry to store.
type Content struct {
	Value         []byte
	Absent        bool // a negative entry, which records that the thing does not exist
	Version       uint32
	TTL, StaleTTL *time.Duration
	ExactTTL      bool // otherwise the TTL is cut by up to a tenth, so that entries do not expire together
}

// Entry is what a read found.
type Entry struct {
	Value         []byte
	Absent, Stale bool
	Remaining     time.Duration // of its freshness
}

// Get returns nil on a miss.
func (m *Manager) Get(ctx context.Context, ns store.Namespace, name string, version uint32) (*Entry, error) {
	if err := validate.Name("name", name); err != nil {
		return nil, err
	}
	reply, err := m.store.Run(ctx, call(getScript, ns, name, version))
	return entryIn(reply), err
}

// Set stores an entry, and ends any claim to fill it.
func (m *Manager) Set(ctx context.Context, ns store.Namespace, name string, content Content, requestID []byte) error {
	id, idErr := store.ParseRequestID(requestID)
	args, contentErr := content.args()
	if err := cmp.Or(validate.Name("name", name), contentErr, idErr); err != nil {
		return err
	}
	set := call(setScript, ns, name, args...)
	// The jittered TTL differs on a repeat, so the receipt has the one that was asked for.
	set.Receipt = id.Receipt(ns.Locate(name), "set-cache-entry",
		content.Value, content.Absent, content.Version, content.TTL, content.StaleTTL, content.ExactTTL)
	_, err := m.store.Run(ctx, set)
	return err
}

// Delete removes an entry, and ends any claim to fill it.
func (m *Manager) Delete(ctx context.Context, ns store.Namespace, name string) error {
	if err := validate.Name("name", name); err != nil {
		return err
	}
	_, err := m.store.Run(ctx, essential(call(deleteScript, ns, name)))
	return err
}

// args checks the content, and gives it as set.lua and fill.lua take it.
func (c Content) args() ([]any, error) {
	ttl, ttlErr := freshTTL.Check("ttl", c.TTL)
	stale, staleErr := staleTTL.Check("stale_ttl", c.StaleTTL)
	if err := cmp.Or(validate.Size("value", c.Value, maxValue), ttlErr, staleErr); err != nil {
		return nil, err
	}
	kind, fresh := "v", ttl.Milliseconds()
	if c.Absent {
		if kind = "a"; len(c.Value) > 0 {
			return nil, validate.Invalid("value", "must be empty in an entry that is absent")
		}
	}
	if !c.ExactTTL {
		fresh -= rand.N(fresh/10 + 1)
	}
	return []any{kind, c.Version, fresh, stale.Milliseconds(), c.Value}, nil
}

func call(script *store.Script, ns store.Namespace, name string, args ...any) store.Call {
	scope := ns.Locate(name)
	return store.Call{Script: script, Partition: scope.Partition, Keys: []string{scope.Key(entryKind, name)}, Args: args}
}

func essential(c store.Call) store.Call {
	c.Essential = true
	return c
}

// entryIn reads what read_reply in read.lua returns.
func entryIn(reply store.Reply) *Entry {
	if reply.Len() < 4 {
		return nil
	}
	fresh := reply.Duration(2)
	return &Entry{Value: []byte(reply.Text(3)), Absent: reply.Text(1) == "a", Stale: fresh < 0, Remaining: max(fresh, 0)}
}
