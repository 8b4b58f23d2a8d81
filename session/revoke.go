package session

import (
	"cmp"
	"context"
	"errors"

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
	p, id, hash, err := r.find(ns)
	if err = cmp.Or(requestErr, err); err == nil {
		call := p.call(revokeScript, id, hash)
		call.Receipt, call.Essential = request.Receipt(p.Scope, "revoke-session", id, hash), true
		_, err = m.run(ctx, call)
	}
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

func (r Revocation) find(ns store.Namespace) (p place, id, hash string, err error) {
	if (r.Token == "") == (r.Subject == "" && r.ID == "") {
		return place{}, "", "", validate.Invalid("token", "or else subject and session_id are required, but not both")
	}
	if r.Token == "" {
		return locate(ns, store.SubjectHome(r.Subject)), r.ID, "", cmp.Or(validate.Name("subject", r.Subject), checkID("session_id", r.ID))
	}
	p, id, err = find(ns, r.Token)
	return p, id, store.Hash(r.Token), cmp.Or(validate.Name("token", r.Token), err)
}

func checkID(field, id string) error {
	if len(id) != store.IDLength || !store.IsURLSafe(id) {
		return validate.Invalid(field, "must be a session's id, of %d letters, digits, dashes and underscores", store.IDLength)
	}
	return nil
}

// RevokeAll ends a subject's sessions, but for the one with the id except if that is given, and counts them.
func (m *Manager) RevokeAll(ctx context.Context, ns store.Namespace, subject, except string, requestID []byte) (int, error) {
	request, err := store.ParseRequestID(requestID)
	if except != "" {
		err = cmp.Or(checkID("except_session_id", except), err)
	}
	if err := cmp.Or(validate.Name("subject", subject), err); err != nil {
		return 0, err
	}
	p := locate(ns, store.SubjectHome(subject))
	reply, err := m.store.Run(ctx, store.Call{
		Script: revokeAllScript, Partition: p.Partition, Keys: []string{p.index()}, Args: []any{except},
		Receipt: request.Receipt(p.Scope, "revoke-sessions", except), Essential: true,
	})
	if err != nil {
		return 0, err
	}
	m.store.Sweep(ctx, p.Partition, reply.Texts(1), p.record)
	return int(reply.Int(0)), nil
}
