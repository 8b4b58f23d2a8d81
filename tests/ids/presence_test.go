package ids

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

func memberIsOnlineUntilItLeaves(t *testing.T, env *suite.Env) {
	a, b := callers(t, env)
	assert.Zero(t, b.count())
	assert.Empty(t, b.list(""))
	for _, member := range []string{"bob", "ada", "ada"} {
		a.beat(member, time.Hour)
	}
	require.NoError(t, suite.ErrorOf(a.SendHeartbeat(env.Ctx, &heartbeat{Name: "other", Member: "eve"})))
	assert.True(t, b.get("ada").Online)
	assert.InDelta(t, time.Hour, b.get("ada").Remaining.AsDuration(), float64(2*rig.Patience))
	assert.False(t, b.get("eve").Online)
	assert.Equal(t, 2, b.count())
	assert.Equal(t, []string{"ada", "bob"}, b.list(""))

	assert.True(t, b.leave("ada", nil))
	assert.False(t, b.leave("ada", nil))
	assert.False(t, a.get("ada").Online)
	assert.Equal(t, 1, a.count())
	assert.Equal(t, []string{"bob"}, a.list(""))
}

func lastHeartbeatSetsTheExpiry(t *testing.T, env *suite.Env) {
	a, b := callers(t, env)
	a.beat("extended", brief)
	a.beat("extended", time.Hour)
	a.beat("shortened", time.Hour)
	a.beat("shortened", brief)
	b.awaitOffline("shortened")
	assert.Equal(t, 1, b.count())
	assert.Equal(t, []string{"extended"}, b.list(""))
	assert.False(t, b.leave("shortened", nil))
}

func repeatedLeaveSparesALaterHeartbeat(t *testing.T, env *suite.Env) {
	a, b := callers(t, env)
	// The first round finds nobody, and the second finds whom the first spared.
	for _, want := range []bool{false, true} {
		id := suite.RequestID()
		assert.Equal(t, want, a.leave("ada", id))
		a.beat("ada", time.Hour)
		assert.Equal(t, want, b.leave("ada", id))
		assert.True(t, b.get("ada").Online)
	}
}

func pagesListEachMemberOnceThroughHeartbeats(t *testing.T, env *suite.Env) {
	a, b := callers(t, env)
	members := make([]string, 130)
	require.Equal(t, map[string]int{"OK": len(members)}, env.Together(len(members), func(i int, via *suite.Stubs) error {
		members[i] = fmt.Sprintf("user %03d", i)
		return suite.ErrorOf(pb.NewPresenceServiceClient(via.Conn).SendHeartbeat(env.Ctx, &heartbeat{Name: name, Member: members[i], Ttl: hour}))
	}))
	whole, _ := b.page(&listing{PageSize: 1000})
	assert.Equal(t, members, whole)
	var viaSDK []string
	for member, err := range env.SDK(t, env.Addrs[0]).ListPresence(env.Ctx, name, "user") {
		require.NoError(t, err)
		require.Greater(t, member.Remaining, time.Minute)
		viaSDK = append(viaSDK, member.Name)
	}
	assert.Equal(t, members, viaSDK)

	var listed []string
	for token := ""; len(listed) == 0 || token != ""; {
		var page []string
		page, token = b.page(&listing{PageSize: 26, PageToken: token})
		require.Len(t, page, 26)
		listed = append(listed, page...)
		// One that was listed moves to the end of the order of expiries, and the one in the token goes.
		a.beat(page[0], 2*time.Hour)
		a.leave(page[25], nil)
	}
	assert.Equal(t, members, listed)
}

func prefixSelectsMembers(t *testing.T, env *suite.Env) {
	a, b := callers(t, env)
	all := []string{"(", "+", "-", "[a", "a", "a\x00", "a*", "a\U0010ffff", "b"}
	for _, member := range all {
		a.beat(member, time.Hour)
	}
	for prefix, want := range map[string][]string{"": all, "a": all[4:8], "a*": {"a*"}, "+": {"+"}, "-": {"-"}, "[": {"[a"}, "c": nil} {
		assert.Equal(t, want, b.list(prefix), "prefix %q", prefix)
	}
	token := ""
	for _, want := range all {
		var page []string
		page, token = b.page(&listing{PageSize: 1, PageToken: token})
		assert.Equal(t, []string{want}, page)
	}
	assert.Empty(t, token)
}
