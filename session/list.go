package session

import (
	"cmp"
	"context"
	"slices"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/internal/validate"
)

// An index member is the 16 digits of the session's beginning, and then its id.
const beganLength, memberLength = 16, 16 + store.IDLength

// List gives a page of a subject's sessions, oldest first, and the token of the next page if there is one.
func (m *Manager) List(ctx context.Context, ns store.Namespace, subject string, pageSize int, pageToken string) ([]Session, string, error) {
	p := locate(ns, store.SubjectHome(subject))
	size, sizeErr := sessionCounts.Check("page_size", pageSize)
	after, tokenErr := p.readPageToken(pageToken)
	if err := cmp.Or(validate.Name("subject", subject), sizeErr, tokenErr); err != nil {
		return nil, "", err
	}
	members, err := m.membersAfter(ctx, p, after)
	if err != nil || len(members) == 0 {
		return nil, "", err
	}
	call := store.Call{Script: listScript, Partition: p.Partition, Keys: []string{p.index()}, Args: []any{store.MaxPageBytes}}
	for _, member := range members[:min(size, len(members))] {
		call.Keys = append(call.Keys, p.record(member[beganLength:]))
	}
	reply, err := m.store.Run(ctx, call)
	if err != nil {
		return nil, "", err
	}
	var sessions []Session
	for i := 1; i < reply.Len(); i += 1 + viewFields {
		sessions = append(sessions, readView(reply.Text(i), reply, i+1))
	}
	if read := int(reply.Int(0)); read < len(members) {
		return sessions, p.pageToken(members[read-1]), nil
	}
	return sessions, "", nil
}

// membersAfter gives the live members that are newer than after, oldest first.
func (m *Manager) membersAfter(ctx context.Context, p place, after string) ([]string, error) {
	reply, err := m.store.Run(ctx, store.Call{Script: membersScript, Partition: p.Partition, Keys: []string{p.index()}})
	if err != nil {
		return nil, err
	}
	members := slices.DeleteFunc(reply.Texts(0), func(member string) bool { return member <= after })
	slices.Sort(members)
	return members, nil
}

// pageToken is the last member shown, and a checksum that ties it to this listing.
func (p place) pageToken(member string) string { return member + store.ID(p.index(), member) }

func (p place) readPageToken(token string) (member string, err error) {
	member = token[:min(memberLength, len(token))]
	if token != "" && token != p.pageToken(member) {
		return "", store.ErrBadPageToken
	}
	return member, nil
}
