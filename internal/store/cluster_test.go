package store

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/tests/rig"
)

// nameOn finds a record name whose key is on the given primary.
func nameOn(cluster *rig.Cluster, primary *rig.Redis) string {
	names := numbered("name", 100)
	return names[slices.IndexFunc(names, func(name string) bool { return cluster.Primary(keyOf(name)) == primary })]
}

func TestCallsFollowAMovingSlot(t *testing.T) {
	onEveryBuild(t, func(t *testing.T, build rig.RedisOptions) {
		cluster := rig.StartCluster(t, rig.ClusterOptions{Node: build, Primaries: 2, Replicas: 1, DownAfter: rig.Patience / 3})
		s := open(t, Config{URL: cluster.URL(), MinReplicas: new(1)})
		count := func(want int64, when string) {
			t.Helper()
			require.Equal(t, want, run(t, s, on(countScript, "a")).Int(0), when)
		}
		count(1, "before the move")
		move := cluster.BeginMove(keyOf("a"), nil)
		count(2, "with the key at the source")
		require.EqualError(t, fails(t, s, once("id", "a", "")), "the store is unavailable: a slot is moving",
			"a script that has one of its keys must wait")
		move.MoveKeys(1)
		count(3, "with the key at the target")
		move.Finish()
		count(4, "after the move")
		requireHints(t, s, "a")

		// The barrier's own key is in the slot that moves now.
		home := Partition(s.cluster.nodeAt(move.From.Addr).barrierHome.Load())
		name := nameOn(cluster, move.From)
		cluster.BeginMove(home.Key(""), nil)
		require.EqualValues(t, 1, run(t, s, once("id", name, "")).Int(0))
	})
}

func (c *cluster) nodeAt(address string) *node {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.nodes[address]
}

func TestListingMissesNoShardWhenSlotsMove(t *testing.T) {
	t.Parallel()
	cluster := rig.StartCluster(t, rig.ClusterOptions{DownAfter: rig.Patience / 3})
	s := open(t, Config{URL: cluster.URL()})
	names := numbered("a", 60)
	create(t, s, names...)
	require.Equal(t, names, listAll(t, s, Page{Size: 7}))

	first, token, err := List(t.Context(), s, space, "thing", Page{Size: 1}, readName)
	require.NoError(t, err)
	// The shard that came last now comes first.
	shards, err := s.shards(t.Context())
	require.NoError(t, err)
	last := cluster.Primary(shards[2].first.Key(""))
	cluster.MoveSlot(Partition(0).Key(""), last)
	rig.Eventually(t, "the store to see the move", func() bool { return s.cluster.nodeAt(last.Addr).serves(0) })
	require.ElementsMatch(t, names, append(first, listAll(t, s, Page{Size: 7, Token: token})...))
}

func TestDeadShardFailsOnlyItsOwnCalls(t *testing.T) {
	onEveryBuild(t, func(t *testing.T, build rig.RedisOptions) {
		cluster := rig.StartCluster(t, rig.ClusterOptions{Node: build})
		dead := cluster.Primary(Partition(0).Key(""))
		lost, kept := nameOn(cluster, dead), nameOn(cluster, cluster.Nodes[(slices.Index(cluster.Nodes, dead)+1)%3])
		dead.Kill()
		for _, node := range cluster.Primaries() {
			rig.Eventually(t, "the Cluster to give up the shard", func() bool {
				return strings.Contains(node.Client.ClusterNodes(t.Context()).Val(), "master,fail ")
			})
		}

		s := open(t, Config{URL: cluster.URL()})
		require.NoError(t, s.Check(t.Context()))
		run(t, s, on(countScript, kept))
		requireHints(t, s, kept)
		require.ErrorIs(t, fails(t, s, on(countScript, lost)), ErrUnavailable)
		_, _, err := List(t.Context(), s, space, "thing", Page{}, readName)
		require.ErrorIs(t, err, ErrUnavailable, "a listing must not leave a shard out in silence")
	})
}

func TestCallStuckOnAReplacedPrimaryMovesOn(t *testing.T) {
	t.Parallel()
	cluster := rig.StartCluster(t, rig.ClusterOptions{Replicas: 1})
	s := open(t, Config{URL: cluster.URL(), MinReplicas: new(0), Timeout: time.Hour})
	cluster.Primary(keyOf("a")).Pause()
	result := start(t.Context(), s, on(readScript, "a"))
	rig.Eventually(t, "the call to end", func() bool { return len(result) > 0 })
	runEventually(t, s, on(countScript, "a"))
}

func TestClusterNodeNeedsAClusterURL(t *testing.T) {
	t.Parallel()
	for _, node := range rig.StartCluster(t, rig.ClusterOptions{Primaries: 2}).Nodes {
		_, err := tryOpen(t, Config{URL: node.URL()})
		require.ErrorContains(t, err, "begin its URL with redis+cluster://")
	}
}

func TestRedirectWithoutAHostMeansTheSender(t *testing.T) {
	t.Parallel()
	require.Equal(t, "[::2]:7001", redirect{address: ":7001"}.from("[::2]:7000"))
	require.Equal(t, "b:7001", redirect{address: "b:7001"}.from("a:7000"))
}
