package counters

import (
	"cmp"
	"context"
	"time"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/internal/validate"
)

// Member is one member of a counter that counts each once.
type Member struct {
	Name, Member string
}

// AddMember counts a member. It gives the count, and whether the member was new.
func (m *Manager) AddMember(ctx context.Context, ns store.Namespace, who Member, lifetime *time.Duration, requestID []byte) (int64, bool, error) {
	request, err := checkWrite(who.Name, requestID)
	ttl, ttlErr := validate.RecordTTL.Check("ttl", lifetime)
	if err := cmp.Or(err, validate.Name("member", who.Member), ttlErr); err != nil {
		return 0, false, err
	}
	return m.countMembers(ctx, locate(ns, membersKind, who.Name).write(addMemberScript, "add", request, who.Member, ttl.Milliseconds()))
}

// RemoveMember stops counting a member. It gives the count, and whether the member had been counted.
func (m *Manager) RemoveMember(ctx context.Context, ns store.Namespace, who Member, requestID []byte) (int64, bool, error) {
	request, err := checkWrite(who.Name, requestID)
	if err := cmp.Or(err, validate.Name("member", who.Member)); err != nil {
		return 0, false, err
	}
	return m.countMembers(ctx, locate(ns, membersKind, who.Name).write(removeMemberScript, "remove", request, who.Member))
}

// GetMembers gives the count, and whether the member, which may be empty, is counted.
func (m *Manager) GetMembers(ctx context.Context, ns store.Namespace, who Member) (int64, bool, error) {
	if err := cmp.Or(validate.Name("name", who.Name), validate.Text("member", who.Member)); err != nil {
		return 0, false, err
	}
	return m.countMembers(ctx, locate(ns, membersKind, who.Name).read(getMembersScript, who.Member))
}

// ResetMembers counts the members and forgets them, in one step.
func (m *Manager) ResetMembers(ctx context.Context, ns store.Namespace, name string, requestID []byte) (int64, error) {
	request, err := checkWrite(name, requestID)
	if err != nil {
		return 0, err
	}
	return m.reset(ctx, locate(ns, membersKind, name), resetMembersScript, request)
}

func (m *Manager) countMembers(ctx context.Context, call store.Call) (int64, bool, error) {
	reply, err := m.store.Run(ctx, call)
	if err != nil {
		return 0, false, err
	}
	return reply.Int(0), reply.Int(1) == 1, nil
}
