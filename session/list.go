package session

import (
	"cmp"
	"context"
	"slices"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/internal/validate"
)

// One script reads at most this many sessions and bytes, and runs this many steps for each session.
const sessionsPerScript, bytesPerScript, stepsPerSession = 150, 256 << 10, 10

// List gives a page of a subject's sessions, oldest first, and the token of the next page if there is one.
//
// A session that has ended never comes back. So those that were in the index first, and were then read as live, were all
// live at the moment between.
func (m *Manager) List(ctx context.Context, ns store.Namespace, subject string, pageSize int, pageToken string) ([]Session, string, error) {
	loc := locate(ns, store.SubjectHome(subject))
	size, sizeErr := sessionCounts.Check("page_size", pageSize)
	after, tokenErr := loc.readPageToken(pageToken)
	if err := cmp.Or(validate.Name("subject", subject), sizeErr, tokenErr); err != nil {
		return nil, "", err
	}
	members, err := m.store.Members(ctx, loc.Partition, loc.index(), false)
	if err != nil {
		return nil, "", err
	}
	members = slices.DeleteFunc(members, func(member string) bool { return member <= after })
	var sessions []Session
	read, end, room := 0, min(size, len(members)), store.MaxPageBytes
	for read < end {
		reply, err := m.store.Run(ctx, loc.listCall(members[read:min(read+sessionsPerScript, end)], room))
		if err != nil {
			return nil, "", err
		}
		if reply.Int(0) == 0 {
			break // The next session does not fit on this page.
		}
		for i := 2; i < reply.Len(); i += 1 + sessionFields {
			sessions = append(sessions, readSession(reply.Text(i), reply, i+1))
		}
		read, room = read+int(reply.Int(0)), room-int(reply.Int(1))
	}
	if read < len(members) {
		return sessions, loc.pageToken(members[read-1]), nil
	}
	return sessions, "", nil
}

func (loc location) listCall(members []string, room int) store.Call {
	bytes := min(room, bytesPerScript)
	call := store.Call{
		Script: listScript, Partition: loc.Partition, Keys: []string{loc.index()}, Args: []any{bytes},
		Work: store.Work{Steps: stepsPerSession * len(members), Bytes: min(bytes, maxData*len(members))},
	}
	for _, member := range members {
		call.Keys = append(call.Keys, loc.recordOf(member))
	}
	return call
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
