package session

import (
	"cmp"
	"context"
	"slices"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/internal/validate"
)

// An index member is the 16 digits of the session's creation time, and then its id.
const createdLength, memberLength = 16, 16 + store.IDLength

// List gives a page of a subject's sessions, oldest first, and the token of the next page if there is one.
func (m *Manager) List(ctx context.Context, ns store.Namespace, subject string, pageSize int, pageToken string) ([]Session, string, error) {
	loc := locate(ns, store.SubjectHome(subject))
	size, sizeErr := sessionCounts.Check("page_size", pageSize)
	after, tokenErr := loc.readPageToken(pageToken)
	if err := cmp.Or(validate.Name("subject", subject), sizeErr, tokenErr); err != nil {
		return nil, "", err
	}
	members, err := m.membersAfter(ctx, loc, after)
	if err != nil || len(members) == 0 {
		return nil, "", err
	}
	call := store.Call{Script: listScript, Partition: loc.Partition, Keys: []string{loc.index()}, Args: []any{store.MaxPageBytes}}
	for _, member := range members[:min(size, len(members))] {
		call.Keys = append(call.Keys, loc.record(member[createdLength:]))
	}
	reply, err := m.store.Run(ctx, call)
	if err != nil {
		return nil, "", err
	}
	var sessions []Session
	for i := 1; i < reply.Len(); i += 1 + sessionFields {
		sessions = append(sessions, readSession(reply.Text(i), reply, i+1))
	}
	if read := int(reply.Int(0)); read < len(members) {
		return sessions, loc.pageToken(members[read-1]), nil
	}
	return sessions, "", nil
}

// membersAfter gives the live members that are newer than after, oldest first.
func (m *Manager) membersAfter(ctx context.Context, loc location, after string) ([]string, error) {
	reply, err := m.store.Run(ctx, store.Call{Script: membersScript, Partition: loc.Partition, Keys: []string{loc.index()}})
	if err != nil {
		return nil, err
	}
	members := slices.DeleteFunc(reply.Texts(0), func(member string) bool { return member <= after })
	slices.Sort(members)
	return members, nil
}

// pageToken is the last member shown, and a checksum that ties it to this listing.
func (loc location) pageToken(member string) string { return member + store.ID(loc.index(), member) }

func (loc location) readPageToken(token string) (member string, err error) {
	member = token[:min(memberLength, len(token))]
	if token != "" && token != loc.pageToken(member) {
		return "", store.ErrBadPageToken
	}
	return member, nil
}
