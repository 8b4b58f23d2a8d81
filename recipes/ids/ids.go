// Package ids issues identifiers that never repeat: blocks of a rising sequence, and random short codes.
//
// Its keys have no TTL and no call deletes them, since they are the only memory of what was issued.
package ids

import (
	"embed"
	"errors"
	"log/slog"

	"github.com/tenure-dev/tenure/internal/store"
)

// ErrExhausted means that a sequence or a pool has nothing left to issue, now or later.
var ErrExhausted = errors.New("out of IDs")

//go:embed *.lua
var sources embed.FS

var (
	reserveScript = store.LoadScript(sources, "reserve.lua")
	takeScript    = store.LoadScript(sources, "take.lua")
	refillScript  = store.LoadScript(sources, "refill.lua")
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
