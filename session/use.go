package session

import (
	"cmp"
	"context"
	"fmt"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/internal/validate"
)

// Get reads a session and, unless peek is set, restarts its idle TTL.
func (m *Manager) Get(ctx context.Context, ns store.Namespace, token string, peek bool) (Session, error) {
	loc, id, err := find(ns, token)
	if err := cmp.Or(validate.Name("token", token), err); err != nil {
		return Session{}, err
	}
	call := loc.call(getScript, id, store.Hash(token), peek)
	reply, err := m.run(ctx, call)
	if err != nil {
		return Session{}, err
	}
	return readSession(id, reply, 0), nil
}

// Change replaces the data of a session that still has the given version.
type Change struct {
	Token     string
	Data      []byte
	Version   int64
	RequestID []byte
}

// Update applies a change and restarts the idle TTL.
func (m *Manager) Update(ctx context.Context, ns store.Namespace, c Change) (Session, error) {
	request, requestErr := store.ParseRequestID(c.RequestID)
	loc, id, err := find(ns, c.Token)
	if err := cmp.Or(validate.Name("token", c.Token), validate.Size("data", c.Data, maxData),
		checkVersion(c.Version), requestErr, err); err != nil {
		return Session{}, err
	}
	call := loc.call(updateScript, id, store.Hash(c.Token), c.Version, c.Data)
	call.Receipt = request.Receipt(loc.Scope, "update-session", call.Args...)
	reply, err := m.run(ctx, call)
	if err != nil {
		return Session{}, err
	}
	if reply.Status == "stale" {
		return Session{}, fmt.Errorf("%w: %d, not %d; read it again", ErrStaleVersion, reply.Int(0), c.Version)
	}
	session := readSession(id, reply, 0)
	session.Data = c.Data
	return session, nil
}

func checkVersion(version int64) error {
	if version < 1 {
		return validate.Invalid("version", "must be the version that was read, at least 1, not %d", version)
	}
	return nil
}
