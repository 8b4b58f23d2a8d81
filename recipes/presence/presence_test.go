package presence

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/storetest"
)

const ns = storetest.Namespace

var expiriesKey, namesKey = ns.Locate("g").Key(expiriesKind, "g"), ns.Locate("g").Key(namesKind, "g")

// testGroup is the group "g" on a Redis of its own.
type testGroup struct {
	*Manager
	t    *testing.T
	node *rig.Redis
}

// newGroup puts the members online for an hour.
func newGroup(t *testing.T, members ...string) testGroup {
	t.Parallel()
	s, node := storetest.Start(t)
	g := testGroup{New(s), t, node}
	for _, member := range members {
		g.heartbeat(member, time.Hour)
	}
	return g
}

func (g testGroup) heartbeat(member string, ttl time.Duration) {
	require.NoError(g.t, g.Heartbeat(g.t.Context(), ns, "g", member, &ttl))
}

// expire moves a member's stored expiry back to 1970.
func (g testGroup) expire(member string) {
	require.NoError(g.t, g.node.Client.Do(g.t.Context(), "ZADD", expiriesKey, 1, member).Err())
}

func (g testGroup) isOnline(member string) bool {
	_, online, err := g.Get(g.t.Context(), ns, "g", member)
	require.NoError(g.t, err)
	return online
}

func (g testGroup) list(page store.Page) (names []string, next string) {
	members, next, err := g.List(g.t.Context(), ns, "g", page)
	require.NoError(g.t, err)
	for _, member := range members {
		names = append(names, member.Name)
	}
	return names, next
}

func TestAMemberIsOnlineUntilItsHeartbeatExpires(t *testing.T) {
	g := newGroup(t, "ada", "bob")
	require.True(t, g.isOnline("ada"))
	g.expire("ada")
	require.False(t, g.isOnline("ada"))
	count, err := g.Count(t.Context(), ns, "g")
	require.NoError(t, err)
	require.Equal(t, 1, count)
	names, _ := g.list(store.Page{})
	require.Equal(t, []string{"bob"}, names)
}

func TestALateRepeatOfALeaveDoesNotUndoANewerHeartbeat(t *testing.T) {
	g := newGroup(t, "ada")
	for _, isRepeat := range []bool{false, true} {
		wasOnline, err := g.Leave(t.Context(), ns, "g", "ada", []byte("one request, sent twice"))
		require.NoError(t, err)
		require.True(t, wasOnline)
		require.Equal(t, isRepeat, g.isOnline("ada"))
		g.heartbeat("ada", time.Hour)
	}
}

func TestPagesKeepByteOrderAndTheirPrefixWhateverTheHeartbeats(t *testing.T) {
	g := newGroup(t, "eu/c", "us/a", "eu/a", "eu/b")
	names, next := g.list(store.Page{Prefix: "eu/", Size: 2})
	require.Equal(t, []string{"eu/a", "eu/b"}, names)
	g.heartbeat("eu/a", 2*time.Hour)
	names, next = g.list(store.Page{Prefix: "eu/", Size: 2, Token: next})
	require.Equal(t, []string{"eu/c"}, names)
	require.Empty(t, next)
}

func TestAHeartbeatDeletesExpiredMembers(t *testing.T) {
	g := newGroup(t, "ada")
	g.expire("ada")
	g.heartbeat("bob", time.Hour)
	require.Equal(t, []string{"bob"}, g.node.Client.ZRange(t.Context(), expiriesKey, 0, -1).Val())
	require.Equal(t, []string{":bob"}, g.node.Client.ZRange(t.Context(), namesKey, 0, -1).Val())
}

func TestAGroupExpiresWithItsLastMember(t *testing.T) {
	g := newGroup(t, "ada")
	g.heartbeat("bob", 2*time.Hour)
	_, err := g.Leave(t.Context(), ns, "g", "bob", nil)
	require.NoError(t, err)
	last := g.node.Client.ZScore(t.Context(), expiriesKey, "ada").Val()
	for _, key := range []string{expiriesKey, namesKey} {
		require.Equal(t, int64(last), g.node.Client.PExpireTime(t.Context(), key).Val().Milliseconds())
	}
}

func TestAFullRedisRefusesNewMembersButKeepsThoseOnline(t *testing.T) {
	g := newGroup(t, "ada")
	require.NoError(t, g.node.Client.ConfigSet(t.Context(), "maxmemory", "1").Err())
	require.ErrorIs(t, g.Heartbeat(t.Context(), ns, "g", "bob", nil), store.ErrFull)
	require.NoError(t, g.Heartbeat(t.Context(), ns, "g", "ada", nil))
}
