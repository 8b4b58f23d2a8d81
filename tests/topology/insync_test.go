package topology

import (
	"bufio"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

const whole, waiver = "tenure_shard_whole", "tenure_shard_waiver"

func (s *service) requireHeld(lease *pb.Lease) {
	s.t.Helper()
	require.Equal(s.t, pb.ErrorReason_ERROR_REASON_LOCK_HELD, suite.Reason(s.try(lease.Name)))
	must(s, s.Locks.RenewLock, renewing(lease))
}

func TestDefaultModeOutlivesAnyNodeUnderSentinel(t *testing.T) {
	onEveryBuild(t, func(t *testing.T, build rig.RedisOptions) {
		group := rig.StartSentinel(t, rig.SentinelOptions{Node: build})
		s := serveHolding(t, group.URL())
		assert.EqualValues(t, 1, s.server.Metric(`tenure_acks_mode\{mode="auto"`))
		first := s.lock("first")

		replica := group.Replicas()[0]
		replica.Kill()
		second := s.lock("second")
		s.awaitMetric(waiver, 1)
		assert.Zero(t, s.server.Metric(whole))
		d := diagnose(t, group.URL())
		assert.Equal(t, "in-sync replicas", d.Row)
		assert.Equal(t, []any{false, 1}, []any{d.Shards[0].Whole, d.Shards[0].Waived})
		assert.Contains(t, d.findings(), "SENTINEL RESET")
		assert.NotContains(t, d.holding(), "killed_primary")
		serveHolding(t, group.URL()).requireHeld(second)

		replica.Restart()
		s.awaitMetric(whole, 1)
		assert.Zero(t, s.server.Metric(waiver))
		group.WaitWhole()
		group.Primary().Kill()
		s.requireHeld(first)
		s.requireHeld(second)
		s.requireNoHold()
	})
}

func TestDefaultModeOutlivesAnyNodeOfACluster(t *testing.T) {
	onEveryBuild(t, func(t *testing.T, build rig.RedisOptions) {
		cluster := rig.StartCluster(t, rig.ClusterOptions{Node: build, Replicas: 1})
		s := serveHolding(t, cluster.URL())
		primary := cluster.Primary(keyOf("a"))
		replica := cluster.Replicas(primary)[0]
		replica.Kill()
		lease := s.lock("a")
		s.awaitMetric(waiver, 1)

		replica.Restart()
		s.awaitMetric(whole, 3)
		cluster.WaitWhole()
		primary.Kill()
		s.requireHeld(lease)
		s.requireNoHold()
		s.awaitMetric(waiver, 1)
		s.awaitMetric(whole, 2)
		assert.NotContains(t, diagnose(t, cluster.URL()).holding(), "killed_primary")
	})
}

func TestNoReplicaIsWaivedWithoutTheSentinels(t *testing.T) {
	t.Parallel()
	group := rig.StartSentinel(t, rig.SentinelOptions{Replicas: 1, DownAfter: rig.Patience})
	s, replica := serveHolding(t, group.URL()), group.Replicas()[0]
	group.Sentinels[0].Kill()
	group.Sentinels[1].Kill()
	s.lock("with every replica, none is needed")

	replica.Kill()
	for range 3 {
		requireTooFew(t, func() error { return suite.ErrorOf(s.Locks.GetLock(t.Context(), &pb.GetLockRequest{Name: "a"})) })
	}
	group.Sentinels[0].Restart()
	s.lock("a majority is enough")
}

func TestReplacingADeadReplicaDoesNotStopService(t *testing.T) {
	t.Parallel()
	group := rig.StartSentinel(t, rig.SentinelOptions{Replicas: 1, DownAfter: rig.Patience})
	primary, s := group.Primary(), serveHolding(t, group.URL())
	group.Replicas()[0].Kill()
	s.lock("a")

	do(t, primary, "CONFIG", "SET", "repl-diskless-sync-delay", 3600)
	host, port, _ := strings.Cut(primary.Addr, ":")
	do(t, rig.StartRedis(t, rig.RedisOptions{}), "REPLICAOF", host, port)
	rig.Eventually(t, "the sentinels to know both", func() bool { return diagnose(t, group.URL()).Shards[0].Replicas == 2 })
	for range 100 {
		s.lock(string(suite.RequestID()))
	}
}

func TestLeastCountIsNeverWaived(t *testing.T) {
	t.Parallel()
	group := rig.StartSentinel(t, rig.SentinelOptions{DownAfter: rig.Patience})
	byDefault, lowered := serveHolding(t, group.URL()), serveHolding(t, group.URL(), "--acks", "auto", "--min-replicas", "0")
	for _, replica := range group.Replicas() {
		replica.Kill()
	}
	lowered.lock("a")
	byDefault.awaitMetric("tenure_ready", 0)
	for range 2 {
		requireTooFew(t, func() error { return suite.ErrorOf(byDefault.Locks.AcquireLock(t.Context(), acquiring("b"))) })
	}
}

func TestInSyncCoversAFailoverAndNotARestart(t *testing.T) {
	t.Parallel()
	group := rig.StartSentinel(t, rig.SentinelOptions{Replicas: 1, DownAfter: rig.Patience})
	s := serveHolding(t, group.URL(), "--acks", "in-sync")
	lease := s.lock("a")
	primary := group.Failover()
	group.WaitWhole()
	s.requireHeld(lease)
	s.requireNoHold()

	primary.Restart()
	requireHold(t, s.try("b"), "may have lost writes")
	s.awaitMetric(possible, 1)
}

func TestBackupIsNoNodeAndAReplicaThatJoinsIsCounted(t *testing.T) {
	onEveryBuild(t, func(t *testing.T, build rig.RedisOptions) {
		group := rig.StartSentinel(t, rig.SentinelOptions{Node: build, Replicas: 1, DownAfter: rig.Patience})
		primary, s := group.Primary(), serveHolding(t, group.URL())

		// This is what redis-cli --rdb sends, and the delay keeps it in the primary's list.
		do(t, primary, "CONFIG", "SET", "repl-diskless-sync-delay", 3600)
		backup, err := net.Dial("tcp", primary.Addr)
		require.NoError(t, err)
		defer backup.Close()
		_, err = backup.Write([]byte("REPLCONF capa eof rdb-only 1\r\n"))
		require.NoError(t, err)
		_, err = bufio.NewReader(backup).ReadString('\n')
		require.NoError(t, err)
		_, err = backup.Write([]byte("SYNC\r\n"))
		require.NoError(t, err)
		rig.Eventually(t, "the primary to list the backup", func() bool {
			return strings.Contains(primary.Client.Info(t.Context(), "replication").Val(), "port=0,")
		})
		s.awaitMetric(whole, 1)
		assert.Equal(t, 1, diagnose(t, group.URL()).Shards[0].Replicas)

		host, port, _ := strings.Cut(primary.Addr, ":")
		do(t, rig.StartRedis(t, build), "REPLICAOF", host, port)
		s.awaitMetric(waiver, 1)
		s.lock("while the newcomer waits for its data")
		do(t, primary, "CONFIG", "SET", "repl-diskless-sync-delay", 0)
		s.awaitMetric(whole, 1)
	})
}
