// Package session keeps sessions with a sliding idle TTL under an absolute lifetime.
//
// A token is the session's home (see store.Home), its id and a secret. The first two name the record, which holds the
// hash of the whole token.
package session

import (
	"context"
	"embed"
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

//go:embed *.lua
var luaFiles embed.FS

var (
	createScript      = store.LoadScript(luaFiles, "create.lua")
	loginDetachScript = store.LoadScript(luaFiles, "login_detach.lua")
	loginAttachScript = store.LoadScript(luaFiles, "login_attach.lua")
	getScript         = store.LoadScript(luaFiles, "get.lua")
	updateScript      = store.LoadScript(luaFiles, "update.lua")
	rotateScript      = store.LoadScript(luaFiles, "rotate.lua")
	revokeScript      = store.LoadScript(luaFiles, "revoke.lua")
	revokeAllScript   = store.LoadScript(luaFiles, "revoke_all.lua")
	listScript        = store.LoadScript(luaFiles, "list.lua")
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

// sessionFields is how many fields of a reply describe one session: see reply_fields in record.lua.
const sessionFields = 6

// readSession reads the session that begins at field i.
func readSession(id string, reply store.Reply, i int) Session {
	return Session{
		ID: id, CreatedAt: time.UnixMicro(reply.Int(i)), Version: reply.Int(i + 1),
		Remaining: reply.Duration(i + 2), LifetimeRemaining: reply.Duration(i + 3),
		Subject: reply.Text(i + 4), Data: []byte(reply.Text(i + 5)),
	}
}

// location says where the sessions of one home are kept.
type location struct {
	store.Scope
	home store.Home
}

func locate(ns store.Namespace, home store.Home) location {
	return location{ns.Locate(string(home)), home}
}

func (loc location) index() string { return loc.Key(indexKind, string(loc.home)) }

// record is a session's key. It ends with the id, where scripts read it.
func (loc location) record(id string) string { return loc.Key(sessionKind, string(loc.home)+id) }

// An index member is the 16 digits of the session's creation time, and then its id.
const createdLength, memberLength = 16, 16 + store.IDLength

// recordOf is the key of the session that a member of the index stands for.
func (loc location) recordOf(member string) string { return loc.record(member[createdLength:]) }

func (loc location) newToken(id string) string { return string(loc.home) + id + store.NewSecret() }

// call makes a call on one session, with its index if it has one.
func (loc location) call(script *store.Script, id string, args ...any) store.Call {
	keys := []string{loc.record(id)}
	if loc.home.Indexed() {
		keys = append(keys, loc.index())
	}
	return store.Call{Script: script, Partition: loc.Partition, Keys: keys, Args: args}
}

// find gives the location and id that a token names. It does not check the secret: scripts compare the token's hash.
func find(ns store.Namespace, token string) (location, string, error) {
	home, rest, ok := store.CutHome(token, store.IDLength+store.SecretLength)
	if !ok {
		return location{}, "", ErrNotFound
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
