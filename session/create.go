package session

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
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
	maxSessions, maxErr := sessionCounts.Check("max_sessions", c.MaxSessions)
	request, requestErr := store.ParseRequestID(c.RequestID)
	if err := cmp.Or(validate.Text("subject", c.Subject), validate.Size("data", c.Data, maxData),
		idleErr, lifetimeErr, maxErr, requestErr); err != nil {
		return Issued{}, err
	}
	home := request.Home()
	if c.Subject != "" {
		home = store.SubjectHome(c.Subject)
	} else if c.MaxSessions != 0 {
		return Issued{}, validate.Invalid("max_sessions", "needs a subject")
	}
	s := newSession{
		location: locate(ns, home), id: store.ID(store.NewSecret()), request: request,
		subject: c.Subject, data: c.Data, idle: idle, maxSessions: maxSessions,
	}
	call := s.call(createScript, lifetime.Milliseconds(), c.MaxSessions == 0)
	call.Receipt = request.Receipt(s.Scope, "create-session", c.Data, idle, lifetime, c.MaxSessions)
	return m.insert(ctx, s, call)
}

// newSession is a session that is about to be stored, by a creation or a login.
type newSession struct {
	location
	id          string
	request     store.RequestID
	subject     string
	data        []byte
	idle        time.Duration
	maxSessions int
}

// call makes a call with a new token and the arguments that insert.lua expects, and then any others.
func (s newSession) call(script *store.Script, others ...any) store.Call {
	token := s.newToken(s.id)
	args := []any{store.Hash(token), s.request.Seal(token), s.subject, s.data, s.idle.Milliseconds(), s.maxSessions, ""}
	return s.location.call(script, s.id, append(args, others...)...)
}

func (m *Manager) insert(ctx context.Context, s newSession, call store.Call) (Issued, error) {
	reply, err := m.run(ctx, call)
	if reply.Status == "crowded" {
		reply, err = m.insertIntoCrowd(ctx, s.location, call, int(reply.Int(0)))
	}
	if err != nil {
		return Issued{}, err
	}
	if reply.Status == "limit" {
		return Issued{}, fmt.Errorf("%w: the subject has %d sessions; set max_sessions to end the oldest", store.ErrLimit, s.maxSessions)
	}
	m.store.Sweep(ctx, s.Partition, reply.Texts(1+sessionFields), s.recordOf)
	issued, err := readIssued(s.request, reply)
	issued.Data = s.data
	return issued, err
}

const (
	// oldestArgument is where insert.lua takes the oldest members.
	oldestArgument = 6
	// A script is offered this many more than have to end, since other calls may end the same ones first.
	spareOldest     = 100
	oldestPerScript = 500
)

// insertIntoCrowd goes on with an insertion for which a subject with many sessions must lose its oldest. Every new session
// is younger than those that were read, so these stay the oldest however long that takes.
func (m *Manager) insertIntoCrowd(ctx context.Context, loc location, call store.Call, excess int) (reply store.Reply, err error) {
	var members []string
	for begun := false; ; begun = true {
		if len(members) == 0 {
			members, err = m.store.Members(ctx, loc.Partition, loc.index(), call.Essential)
		}
		if err == nil {
			count := min(excess+spareOldest, oldestPerScript, len(members))
			call.Args, call.Work.Steps = slices.Clone(call.Args), 3*count
			call.Args[oldestArgument], members = strings.Join(members[:count], ""), members[count:]
			reply, err = m.run(ctx, call)
		}
		if err != nil && begun {
			return reply, store.Midway(err)
		} else if err != nil || reply.Status != "crowded" {
			return reply, err
		}
		m.store.Sweep(ctx, loc.Partition, reply.Texts(1), loc.recordOf)
		excess, call.Essential = int(reply.Int(0)), true
	}
}

// readIssued reads a sealed token and a session. For a repeat they are the first call's, and so is the id in the token.
func readIssued(request store.RequestID, reply store.Reply) (Issued, error) {
	token, err := request.Unseal(reply.Text(0))
	if err != nil {
		return Issued{}, err
	}
	return Issued{token, readSession(token[store.HomeLength:][:store.IDLength], reply, 1)}, nil
}
