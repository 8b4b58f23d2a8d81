package topology

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

// The server would wait an hour for the frozen shard, so a call that it slowed at all would never end.
func TestDeadShardDoesNotSlowTheOthers(t *testing.T) {
	t.Parallel()
	const room = 4
	cluster := rig.StartCluster(t, rig.ClusterOptions{DownAfter: 10 * rig.Patience})
	s := serve(t, cluster.URL(), "--redis-timeout", "1h", "--max-in-flight", fmt.Sprint(room))
	frozen := cluster.Nodes[0]
	var stuck, free []string
	for i := range 60 {
		if name := fmt.Sprint(i); cluster.Primary(keyOf(name)) == frozen {
			stuck = append(stuck, name)
		} else {
			free = append(free, name)
		}
	}

	frozen.Pause()
	ended := make(chan error, len(stuck))
	for _, name := range stuck {
		go func() { ended <- s.send(t.Context(), acquiring(name)) }()
	}
	rig.Eventually(t, "the frozen shard's room to fill", func() bool { return len(ended) >= len(stuck)-room })
	require.Equal(t, pb.ErrorReason_ERROR_REASON_OVERLOADED, suite.Reason(<-ended))

	for _, name := range free[1:] {
		s.lock(name)
	}
	s.queueBehind(s.lock(free[0]))()
	require.Zero(t, s.retries.Load())
	response, err := http.Get("http://" + s.server.AdminAddr + "/readyz")
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	require.Equal(t, http.StatusOK, response.StatusCode)
}

func TestLeaseRenewsAtEveryStageOfASlotMove(t *testing.T) {
	onEveryBuild(t, func(t *testing.T, build rig.RedisOptions) {
		cluster := rig.StartCluster(t, rig.ClusterOptions{Node: build, Primaries: 2, Replicas: 1, DownAfter: rig.Patience})
		s := serve(t, cluster.URL(), "--min-replicas", "1", "--redis-timeout", "30s")
		lease := s.lock("a")
		handOver := s.queueBehind(lease)

		move := cluster.BeginMove(keyOf("a"), nil)
		for moving := true; moving; moving = len(move.MoveKeys(1)) > 0 {
			require.Equal(t, lease.Fence, must(s, s.Locks.RenewLock, renewing(lease)).Lease.Fence)
		}
		move.Finish()
		handOver()
	})
}

func TestEveryCallSurvivesTheMoveOfItsSlot(t *testing.T) {
	onEveryBuild(t, func(t *testing.T, build rig.RedisOptions) {
		cluster := rig.StartCluster(t, rig.ClusterOptions{Node: build, Primaries: 2, DownAfter: rig.Patience})
		s := serve(t, cluster.URL())
		calls := s.prepareTour()

		// One direction at a time: moves that cross can make the two nodes' epochs collide.
		for _, from := range cluster.Nodes {
			var moves []*rig.SlotMove
			begun := map[int]bool{}
			for _, key := range from.Client.Keys(t.Context(), "*:"+namespace+":*").Val() {
				if slot := cluster.Slot(key); !begun[slot] {
					begun[slot] = true
					moves = append(moves, cluster.BeginMove(key, nil))
					moves[len(moves)-1].MoveKeys(1)
				}
			}
			do(t, from, "CONFIG", "RESETSTAT")
			finish := s.begin(calls)
			rig.Eventually(t, "a call to meet a moving slot", func() bool {
				return len(from.Client.InfoMap(t.Context(), "errorstats").Item("Errorstats", "errorstat_ASK")) > 0
			})
			for _, move := range moves {
				move.Finish()
			}
			finish()
		}
	})
}
