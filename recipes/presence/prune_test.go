package presence

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/tests/storetest"
)

// plant stores members as heartbeats would have.
func (g testGroup) plant(prefix string, count int, expires time.Time) {
	require.NoError(g.t, g.node.Client.Eval(g.t.Context(), `for i = 1, ARGV[2] do
  redis.call('ZADD', KEYS[1], ARGV[3], ARGV[1] .. i)
  redis.call('ZADD', KEYS[2], 0, ':' .. ARGV[1] .. i)
end
return 1`, []string{expiriesKey, namesKey}, prefix, count, expires.UnixMilli()).Err())
}

func (g testGroup) requireStored(count int) {
	g.t.Helper()
	for _, key := range []string{expiriesKey, namesKey} {
		require.EqualValues(g.t, count, g.node.Client.ZCard(g.t.Context(), key).Val())
		require.Positive(g.t, g.node.Client.PTTL(g.t.Context(), key).Val())
	}
}

func TestOneCallDropsAllThatExpiredBesideOneMember(t *testing.T) {
	for name, call := range map[string]func(testGroup){
		"heartbeat": func(g testGroup) { g.heartbeat("zoe", time.Hour) },
		"count": func(g testGroup) {
			count, err := g.Count(g.t.Context(), ns, "g")
			require.NoError(g.t, err)
			require.Equal(g.t, 1, count)
		},
		"list": func(g testGroup) {
			names, next := g.list(store.Page{})
			require.Equal(g.t, []string{"zoe"}, names)
			require.Empty(g.t, next)
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := newGroup(t, "zoe")
			g.plant("expired ", maxOnline-1, time.Now().Add(-time.Hour))
			storetest.FillTo(t, g.node, 200)
			call(g)
			g.requireStored(1)
			require.True(t, g.isOnline("zoe"))
			require.Less(t, storetest.Calls(t, g.node, "zscore"), 2*fewestLooks)
		})
	}
}

func TestALargeGroupIsPrunedInSlicesWithinOneRoundOfHeartbeats(t *testing.T) {
	const online = prunedPerScript + 1
	g := newGroup(t)
	g.plant("online ", online, time.Now().Add(time.Hour))
	g.plant("expired ", 10*prunedPerScript, time.Now().Add(-time.Hour))
	for i := range 10 {
		require.Greater(t, g.node.Client.ZCard(t.Context(), namesKey).Val(), int64(online))
		g.heartbeat(fmt.Sprint("online ", i+1), time.Hour)
	}
	g.requireStored(online)
}

func TestAFullPageIsReadInSlices(t *testing.T) {
	g := newGroup(t)
	g.plant(strings.Repeat("m", 500), 1001, time.Now().Add(time.Hour))
	first, next := g.list(store.Page{Size: 1000})
	require.Len(t, first, 1000)
	last, next := g.list(store.Page{Size: 1000, Token: next})
	require.IsIncreasing(t, append(first, last...))
	require.Len(t, last, 1)
	require.Empty(t, next)
}
