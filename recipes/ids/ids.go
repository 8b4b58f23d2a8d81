// Package ids issues identifiers that never repeat: blocks of a rising sequence, and random short codes.
//
// Its keys have no TTL and no call deletes them, since they are the only memory of what was issued.
package ids

import (
	_ "embed"
	"errors"
	"log/slog"

	"github.com/tenure-dev/tenure/internal/store"
)

// ErrExhausted means that a sequence or a pool has nothing left to issue, now or later.
var ErrExhausted = errors.New("out of IDs")

var (
	//go:embed reserve.lua
	reserveSource string
	//go:embed take.lua
	takeSource string
	//go:embed refill.lua
	refillSource string

	reserveScript = store.NewOnceScript(reserveSource)
	takeScript    = store.NewOnceScript(takeSource)
	refillScript  = store.NewScript(refillSource)
)

// The kinds of key.
var (
	sequenceKind   = store.NewKind("id-sequence")
	poolKind       = store.NewKind("id-pool")
	madeKind       = store.NewKind("id-made")
	refillLockKind = store.NewTransientKind("id-refill")
)

// Manager issues IDs. It is safe for concurrent use.
type Manager struct {
	store        *store.Store
	locks        store.KeyLocks
	log          *slog.Logger
	observeDepth func(codes int64)
	low          chan pool // pools that wait for KeepFilled
}

// New makes a Manager, which tells observeDepth how many codes each take found in its pool.
func New(s *store.Store, locks store.KeyLocks, log *slog.Logger, observeDepth func(codes int64)) *Manager {
	return &Manager{store: s, locks: locks, log: log, observeDepth: observeDepth, low: make(chan pool, 64)}
}
