// Package lockmgr grants fair, fenced leases on named locks.
package lockmgr

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/tenure-dev/tenure/internal/store"
)

// The errors that are particular to locks.
var (
	ErrHeld               = errors.New("the lock is held")
	ErrWithdrawn          = errors.New("this acquire was withdrawn by a release with its request_id")
	ErrLeaseLost          = errors.New("the lease is lost")
	ErrMaxHoldersMismatch = errors.New("max_holders differs from that of the lock's holders")
	ErrBridgeMismatch     = errors.New("the instances disagree about this namespace's --bridge")
)

// Manager serves all locks of one instance. It is safe for concurrent use.
type Manager struct {
	store   *store.Store
	bridges map[store.Namespace]string // prefixes; fixed before the first call

	mu      sync.Mutex
	lines   map[string]*line // by lock key
	waiters atomic.Int64

	life       context.Context
	stop       context.CancelFunc
	background sync.WaitGroup
}

// New makes a Manager. Close it before the store.
func New(s *store.Store) *Manager {
	m := &Manager{store: s, lines: map[string]*line{}}
	m.life, m.stop = context.WithCancel(context.Background())
	return m
}

// Close stops the background work.
func (m *Manager) Close() {
	m.stop()
	m.background.Wait()
}

// Waiters is the number of calls that wait in a queue through this instance.
func (m *Manager) Waiters() int { return int(m.waiters.Load()) }

// lock says where one lock is kept.
type lock struct {
	store.Scope
	ns   store.Namespace
	name string
	key  string
}

func locate(ns store.Namespace, name string) lock {
	scope := ns.Locate(name)
	return lock{Scope: scope, ns: ns, name: name, key: scope.Key("lock", name)}
}

// call makes a call with the keys that queue.lua expects, and then any others.
func (l lock) call(script *store.Script, others ...string) store.Call {
	keys := append(make([]string, 0, 3+len(others)), l.key, l.Key("lock-queue", l.name), l.Key("lock-alive", l.name))
	return store.Call{Script: script, Partition: l.Partition, Keys: append(keys, others...)}
}

// leaseID follows from the request, so that a repeat needs no receipt to find its lease.
func (l lock) leaseID(request store.RequestID) string {
	return store.ID("lease", l.key, string(request))
}

// holderID is what Redis knows of a lease id. It also names the waiter, and is the topic of its hints.
func holderID(leaseID string) string { return store.ID("holder", leaseID) }

// details are the part of a lease that scripts keep and do not read.
type details struct {
	owner    string
	metadata []byte
	plain    string // of a bridged lease: its token and then its key
	reason   string // appended by revoke.lua
}

func (d details) encode() []byte {
	// The three lengths, in 3, 4 and 3 digits. The leading 1 keeps their zeros.
	lengths := 1e10 + int64(len(d.owner))*1e7 + int64(len(d.metadata))*1e3 + int64(len(d.plain))
	data := strconv.AppendInt(make([]byte, 0, 11+len(d.owner)+len(d.metadata)+len(d.plain)), lengths, 10)[1:]
	return append(append(append(data, d.owner...), d.metadata...), d.plain...)
}

func decodeDetails(text string) details {
	metadata := 10 + store.Number(text[:3])
	plain := metadata + store.Number(text[3:7])
	reason := plain + store.Number(text[7:10])
	return details{text[10:metadata], []byte(text[metadata:plain]), text[plain:reason], text[reason:]}
}
