// Package ratelimits limits how often something happens, by Redis's clock alone.
//
// An allowance is one key, which exists only while some of it is used. The limit is not stored: each call states it.
package ratelimits

import (
	"cmp"
	"context"
	"time"

	"github.com/tenure-dev/tenure/internal/store"
)

// Algorithm says how an allowance comes back. Zero stands for TokenBucket.
type Algorithm int

// The algorithms, numbered as on the wire.
const (
	TokenBucket Algorithm = iota + 1
	FixedWindow
	SlidingWindow
)

// Allowance names what calls share.
type Allowance struct {
	Name      string
	Algorithm Algorithm
	Period    *time.Duration
}

// Request asks for some of an allowance.
type Request struct {
	Allowance
	Limit, Burst, Cost int64
}

// Decision is the answer to a Request.
type Decision struct {
	Allowed                bool
	Remaining              int64
	RetryAfter, ResetAfter time.Duration
}

// Manager serves all rate limits. It is safe for concurrent use.
type Manager struct {
	store *store.Store
}

// New makes a Manager.
func New(s *store.Store) *Manager { return &Manager{store: s} }

// Use takes the whole cost, or writes nothing at all.
func (m *Manager) Use(ctx context.Context, ns store.Namespace, r Request, requestID []byte) (Decision, error) {
	q, err := newQuery(ns, r)
	request, requestErr := store.ParseRequestID(requestID)
	if err := cmp.Or(err, requestErr); err != nil {
		return Decision{}, err
	}
	return m.decide(ctx, q, q.use, request.Receipt(q.Scope, q.useAction, q.limit, q.burst, q.cost))
}

// Peek says whether Use would allow the request.
func (m *Manager) Peek(ctx context.Context, ns store.Namespace, r Request) (Decision, error) {
	q, err := newQuery(ns, r)
	if err != nil {
		return Decision{}, err
	}
	return m.decide(ctx, q, q.peek, store.Receipt{})
}

func (m *Manager) decide(ctx context.Context, q query, script *store.Script, receipt store.Receipt) (Decision, error) {
	reply, err := m.store.Run(ctx, store.Call{
		Script: script, Partition: q.Partition, Keys: []string{q.key}, Args: q.args(), Receipt: receipt,
	})
	if err != nil {
		return Decision{}, err
	}
	return q.decision(reply), nil
}

// Reset makes an allowance whole again.
func (m *Manager) Reset(ctx context.Context, ns store.Namespace, a Allowance, requestID []byte) error {
	at, err := locate(ns, a)
	request, requestErr := store.ParseRequestID(requestID)
	if err := cmp.Or(err, requestErr); err != nil {
		return err
	}
	_, err = m.store.Run(ctx, store.Call{
		Script: resetScript, Partition: at.Partition, Keys: []string{at.key}, Receipt: request.Receipt(at.Scope, "reset-"+at.kind.String()),
	})
	return err
}
