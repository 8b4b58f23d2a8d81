// Package session keeps sessions with a sliding idle TTL under an absolute lifetime.
//
// A token is the session's home, its id and a secret. The first two name the record, which holds the hash of the whole.
package session

import (
	"context"
	"errors"
	"time"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/internal/validate"
)

// The errors that are particular to sessions.
var (
	ErrNotFound        = errors.New("the session is unknown, expired or revoked, or its token was replaced")
	ErrStaleVersion    = errors.New("the session has another version")
	ErrSubjectMismatch = errors.New("the session already belongs to another subject")
)

const maxData = 64 << 10

var (
	idleTTLs      = validate.Durations{Min: 100 * time.Millisecond, Max: 365 * validate.Day, Default: 30 * time.Minute}
	lifetimes     = validate.Durations{Min: 100 * time.Millisecond, Max: 365 * validate.Day, Default: validate.Day}
	sessionCounts = validate.Counts{Min: 1, Max: store.MaxIndexed, Default: store.MaxIndexed}
)

// The kinds of key.
var (
	sessionKind = store.NewKind("session")
	indexKind   = store.NewKind("session-index")
)

// Manager serves all sessions. It is safe for concurrent use.
type Manager struct {
	store *store.Store
}

// New makes a Manager.
func New(s *store.Store) *Manager { return &Manager{store: s} }

// Session is a session without its token.
type Session struct {
	ID                string
	Subject           string
	Data              []byte
	Version           int64
	CreatedAt         time.Time
	Remaining         time.Duration
	LifetimeRemaining time.Duration
}

// viewFields is the length of a VIEW: see record.lua.
const viewFields = 6

// readView reads the VIEW that begins at field i.
func readView(id string, reply store.Reply, i int) Session {
	return Session{
		ID: id, CreatedAt: time.UnixMicro(reply.Int(i)), Version: reply.Int(i + 1),
		Remaining: reply.Duration(i + 2), LifetimeRemaining: reply.Duration(i + 3),
		Subject: reply.Text(i + 4), Data: []byte(reply.Text(i + 5)),
	}
}

// place says where the sessions of one home are kept.
type place struct {
	store.Scope
	home store.Home
}

func locate(ns store.Namespace, home store.Home) place {
	return place{ns.Locate(string(home)), home}
}

func (p place) index() string { return p.Key(indexKind, string(p.home)) }

// record ends with the id, where scripts read it.
func (p place) record(id string) string { return p.Key(sessionKind, string(p.home)+id) }

func (p place) newToken(id string) string { return string(p.home) + id + store.NewSecret() }

// call makes a call on one session, with its index if it has one.
func (p place) call(script *store.Script, id string, args ...any) store.Call {
	keys := []string{p.record(id)}
	if p.home.Indexed() {
		keys = append(keys, p.index())
	}
	return store.Call{Script: script, Partition: p.Partition, Keys: keys, Args: args}
}

// find gives the place and id that a token names. Only the record can tell whether the token is its own.
func find(ns store.Namespace, token string) (place, string, error) {
	home, rest, ok := store.CutHome(token, store.IDLength+store.SecretLength)
	if !ok {
		return place{}, "", ErrNotFound
	}
	return locate(ns, home), rest[:store.IDLength], nil
}

// run is for scripts that reply absent when there is no such session.
func (m *Manager) run(ctx context.Context, call store.Call) (store.Reply, error) {
	reply, err := m.store.Run(ctx, call)
	if err == nil && reply.Status == "absent" {
		err = ErrNotFound
	}
	return reply, err
}
