package rig_test

import (
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/tests/rig"
)

// write sets a key and returns how many replicas acknowledged it, of those wanted.
func write(t *testing.T, primary *rig.Redis, key string, want int, wait time.Duration) int {
	t.Helper()
	conn := primary.Client.Conn()
	defer func() { _ = conn.Close() }()
	require.NoError(t, conn.Set(t.Context(), key, "v", 0).Err())
	acks, err := conn.Wait(t.Context(), want, wait).Result()
	require.NoError(t, err)
	return int(acks)
}

func keys(t *testing.T, node *rig.Redis) []string {
	t.Helper()
	found, err := node.Client.Keys(t.Context(), "*").Result()
	require.NoError(t, err)
	return found
}

func TestSentinelReplacesAKilledPrimary(t *testing.T) {
	onEachBuild(t, func(t *testing.T, node rig.RedisOptions) {
		node.User, node.Password = "app", "s&cret"
		s := rig.StartSentinel(t, rig.SentinelOptions{Node: node})
		old := s.Primary()
		require.Equal(t, 2, write(t, old, "kept", 2, rig.Patience))

		old.Kill()
		require.NotSame(t, old, s.Primary())
		opts, err := redis.ParseFailoverURL(strings.Replace(s.URL(), "redis+sentinel", "redis", 1))
		require.NoError(t, err)
		client := redis.NewFailoverClient(opts)
		defer func() { _ = client.Close() }()
		require.Equal(t, "v", client.Get(t.Context(), "kept").Val())

		old.Restart()
		s.WaitWhole()
		require.Equal(t, []string{"kept"}, keys(t, old))
	})
}

func TestSentinelForgetsWhatACutOffPrimaryWrote(t *testing.T) {
	onEachBuild(t, func(t *testing.T, node rig.RedisOptions) {
		s := rig.StartSentinel(t, rig.SentinelOptions{Node: node, Replicas: 1})
		old := s.Primary()
		require.Equal(t, 1, write(t, old, "kept", 1, rig.Patience))
		s.CutOff(old)
		require.Zero(t, write(t, old, "lost", 1, 50*time.Millisecond))

		require.Equal(t, []string{"kept"}, keys(t, s.Failover()))
		s.Heal(old)
		s.WaitWhole()
		require.Equal(t, []*rig.Redis{old}, s.Replicas())
		require.Equal(t, []string{"kept"}, keys(t, old))
	})
}

func TestClusterForgetsWhatACutOffPrimaryWrote(t *testing.T) {
	onEachBuild(t, func(t *testing.T, node rig.RedisOptions) {
		c := rig.StartCluster(t, rig.ClusterOptions{Node: node, Primaries: 1, Replicas: 1})
		old := c.Primary("kept")
		require.Equal(t, 1, write(t, old, "kept", 1, rig.Patience))
		c.CutOff(old)
		require.Zero(t, write(t, old, "lost", 1, 50*time.Millisecond))

		heir := c.Failover("kept")
		require.Equal(t, []string{"kept"}, keys(t, heir))
		c.Heal(old)
		c.WaitWhole()
		require.Equal(t, []*rig.Redis{old}, c.Replicas(heir))
		require.Equal(t, []string{"kept"}, keys(t, old))
	})
}

func TestClusterReplacesAPausedPrimary(t *testing.T) {
	onEachBuild(t, func(t *testing.T, node rig.RedisOptions) {
		c := rig.StartCluster(t, rig.ClusterOptions{Node: node, Replicas: 1})
		old := c.Primary("kept")
		require.Equal(t, 1, write(t, old, "kept", 1, rig.Patience))

		old.Pause()
		heir := c.Primary("kept")
		require.Equal(t, []string{"kept"}, keys(t, heir))
		old.Resume()
		c.WaitWhole()
		require.Equal(t, []*rig.Redis{old}, c.Replicas(heir))
	})
}

func TestOneNodeClusterServesItsURL(t *testing.T) {
	onEachBuild(t, func(t *testing.T, node rig.RedisOptions) {
		node.Password = "secret"
		c := rig.StartCluster(t, rig.ClusterOptions{Node: node, Primaries: 1})
		opts, err := redis.ParseClusterURL(strings.Replace(c.URL(), "redis+cluster", "redis", 1))
		require.NoError(t, err)
		client := redis.NewClusterClient(opts)
		defer func() { _ = client.Close() }()
		require.NoError(t, client.Set(t.Context(), "a", "v", 0).Err())
		require.Equal(t, []string{"a"}, keys(t, c.Primary("a")))
		require.ErrorContains(t, c.Nodes[0].Client.MGet(t.Context(), "a", "b").Err(), "CROSSSLOT")
	})
}

func TestSlotMoveStopsHalfWay(t *testing.T) {
	onEachBuild(t, func(t *testing.T, node rig.RedisOptions) {
		node.Password = "secret"
		c := rig.StartCluster(t, rig.ClusterOptions{Node: node})
		from := c.Primary("{s}")
		require.NoError(t, from.Client.MSet(t.Context(), "{s}a", 1, "{s}b", 2).Err())

		move := c.BeginMove("{s}", nil)
		moved := move.MoveKeys(1)
		require.Equal(t, moved, keys(t, move.To))
		require.ErrorContains(t, from.Client.Get(t.Context(), moved[0]).Err(), "ASK")

		move.Finish()
		require.Same(t, move.To, c.Primary("{s}"))
		require.ElementsMatch(t, []string{"{s}a", "{s}b"}, keys(t, move.To))
		c.MoveSlot("{s}", from)
		require.Len(t, keys(t, from), 2)
	})
}
