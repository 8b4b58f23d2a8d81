package session

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/internal/validate"
)

// Creation asks for a new session.
type Creation struct {
	Subject     string // empty for an anonymous session
	Data        []byte
	IdleTTL     *time.Duration
	MaxLifetime *time.Duration
	MaxSessions int // 0 ends no session, and refuses one too many
	RequestID   []byte
}

// Issued is a session together with its new token.
type Issued struct {
	Token string
	Session
}

// Create starts a session.
func (m *Manager) Create(ctx context.Context, ns store.Namespace, c Creation) (Issued, error) {
	idle, idleErr := idleTTLs.Check("idle_ttl", c.IdleTTL)
	lifetime, lifetimeErr := lifetimes.Check("max_lifetime", c.MaxLifetime)
	most, mostErr := sessionCounts.Check("max_sessions", c.MaxSessions)
	request, requestErr := store.ParseRequestID(c.RequestID)
	if err := cmp.Or(validate.Text("subject", c.Subject), validate.Size("data", c.Data, maxData),
		idleErr, lifetimeErr, mostErr, requestErr); err != nil {
		return Issued{}, err
	}
	home := request.Home()
	if c.Subject != "" {
		home = store.SubjectHome(c.Subject)
	} else if c.MaxSessions != 0 {
		return Issued{}, validate.Invalid("max_sessions", "needs a subject")
	}
	b := beginning{
		place: locate(ns, home), id: store.ID(store.NewSecret()), request: request,
		subject: c.Subject, data: c.Data, idle: idle, most: most,
	}
	call := b.call(createScript, lifetime.Milliseconds(), c.MaxSessions == 0)
	call.Receipt = request.Receipt(b.Scope, "create-session", c.Data, idle, lifetime, c.MaxSessions)
	return m.begin(ctx, b, call)
}

// beginning is a session that is about to be stored, by a creation or a login.
type beginning struct {
	place
	id      string
	request store.RequestID
	subject string
	data    []byte
	idle    time.Duration
	most    int
}

// call makes a call with a new token and the arguments that begin.lua expects, and then any others.
func (b beginning) call(script *store.Script, others ...any) store.Call {
	token := b.newToken(b.id)
	args := []any{store.Hash(token), b.request.Seal(token), b.subject, b.data, b.idle.Milliseconds(), b.most}
	return b.place.call(script, b.id, append(args, others...)...)
}

func (m *Manager) begin(ctx context.Context, b beginning, call store.Call) (Issued, error) {
	reply, err := m.run(ctx, call)
	if err != nil {
		return Issued{}, err
	}
	if reply.Status == "limit" {
		return Issued{}, fmt.Errorf("%w: the subject has %d sessions; set max_sessions to end the oldest", store.ErrLimit, b.most)
	}
	m.store.Sweep(ctx, b.Partition, reply.Texts(1+viewFields), b.record)
	issued, err := readIssued(b.request, reply)
	issued.Data = b.data
	return issued, err
}

// readIssued reads a sealed token and a VIEW. For a repeat they are the first call's, and so is the id in the token.
func readIssued(request store.RequestID, reply store.Reply) (Issued, error) {
	token, err := request.Unseal(reply.Text(0))
	if err != nil {
		return Issued{}, err
	}
	return Issued{token, readView(token[store.HomeLength:][:store.IDLength], reply, 1)}, nil
}
