package client

import (
	"context"
	"iter"
	"time"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

// OnlineMember is a member of a group whose last heartbeat has not expired.
type OnlineMember struct {
	Name string
	// Remaining is how long it stays online without another heartbeat.
	Remaining time.Duration
}

// SendHeartbeat puts a member of a group online for ttl, or for 30 s if that is zero. Send one every third of the TTL.
func (c *Client) SendHeartbeat(ctx context.Context, group, member string, ttl time.Duration) error {
	_, err := call(ctx, c, c.presence.SendHeartbeat, &tenurev1.SendHeartbeatRequest{Name: group, Member: member, Ttl: optional(ttl)})
	return err
}

// EndPresence takes a member offline at once, and reports whether it was online.
func (c *Client) EndPresence(ctx context.Context, group, member string) (bool, error) {
	reply, err := call(ctx, c, c.presence.EndPresence, &tenurev1.EndPresenceRequest{Name: group, Member: member, RequestId: newRequestID()})
	return reply.GetLeft(), err
}

// IsOnline reports whether a member's last heartbeat is live.
func (c *Client) IsOnline(ctx context.Context, group, member string) (bool, error) {
	reply, err := call(ctx, c, c.presence.GetPresence, &tenurev1.GetPresenceRequest{Name: group, Member: member})
	return reply.GetOnline(), err
}

// GetPresenceCount counts a group's members that are online.
func (c *Client) GetPresenceCount(ctx context.Context, group string) (int, error) {
	reply, err := call(ctx, c, c.presence.GetPresenceCount, &tenurev1.GetPresenceCountRequest{Name: group})
	return int(reply.GetCount()), err
}

// ListPresence yields a group's online members that begin with prefix, in byte order. One that is online throughout is
// yielded exactly once.
func (c *Client) ListPresence(ctx context.Context, group, prefix string) iter.Seq2[OnlineMember, error] {
	return pages(func(token string) (members []OnlineMember, next string, err error) {
		reply, err := call(ctx, c, c.presence.ListPresence, &tenurev1.ListPresenceRequest{Name: group, Prefix: prefix, PageToken: token})
		for _, m := range reply.GetMembers() {
			members = append(members, OnlineMember{Name: m.GetMember(), Remaining: m.GetRemaining().AsDuration()})
		}
		return members, reply.GetNextPageToken(), err
	})
}
