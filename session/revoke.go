package session

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/internal/validate"
)

// Revocation names a session by its token, or else by its subject and id.
type Revocation struct {
	Token     string
	Subject   string
	ID        string
	RequestID []byte
}

// Revoke ends a session, and reports whether it was live.
func (m *Manager) Revoke(ctx context.Context, ns store.Namespace, r Revocation) (bool, error) {
	request, requestErr := store.ParseRequestID(r.RequestID)
	loc, id, hash, err := r.find(ns)
	if err = cmp.Or(requestErr, err); err == nil {
		call := loc.call(revokeScript, id, hash)
		call.Receipt, call.Essential = request.Receipt(loc.Scope, "revoke-session", id, hash), true
		_, err = m.run(ctx, call)
	}
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

func (r Revocation) find(ns store.Namespace) (loc location, id, hash string, err error) {
	if (r.Token == "") == (r.Subject == "" && r.ID == "") {
		return location{}, "", "", validate.Invalid("token", "or else subject and session_id are required, but not both")
	}
	if r.Token == "" {
		return locate(ns, store.SubjectHome(r.Subject)), r.ID, "", cmp.Or(validate.Name("subject", r.Subject), checkID("session_id", r.ID))
	}
	loc, id, err = find(ns, r.Token)
	return loc, id, store.Hash(r.Token), cmp.Or(validate.Name("token", r.Token), err)
}

func checkID(field, id string) error {
	if len(id) != store.IDLength || !store.IsURLSafe(id) {
		return validate.Invalid(field, "must be a session's id, of %d letters, digits, dashes and underscores", store.IDLength)
	}
	return nil
}

// RevokeAll ends a subject's sessions and counts them. If except is a session's id, that one is kept.
func (m *Manager) RevokeAll(ctx context.Context, ns store.Namespace, subject, except string, requestID []byte) (int, error) {
	request, err := store.ParseRequestID(requestID)
	if except != "" {
		err = cmp.Or(checkID("except_session_id", except), err)
	}
	if err := cmp.Or(validate.Name("subject", subject), err); err != nil {
		return 0, err
	}
	loc := locate(ns, store.SubjectHome(subject))
	reply, ended, err := m.store.RunClearing(ctx, store.Call{
		Script: revokeAllScript, Partition: loc.Partition, Keys: []string{loc.index(), loc.record(except)},
		Receipt: request.Receipt(loc.Scope, "revoke-sessions", except), Essential: true,
	}, loc.index())
	if err != nil {
		return 0, err
	}
	ended = slices.DeleteFunc(ended, func(member string) bool { return member[createdLength:] == except })
	m.store.Sweep(ctx, loc.Partition, ended, loc.recordOf)
	return int(reply.Int(0)), nil
}
