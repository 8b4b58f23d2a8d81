package topology

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

// mend runs the commands that a refusal gives, and returns how many there were.
func mend(t *testing.T, refusal string, nodes ...*rig.Redis) (commands int) {
	for _, match := range regexp.MustCompile(`redis-cli -h (\S+) -p (\d+) ([^&\n]+)`).FindAllStringSubmatch(refusal, -1) {
		for _, node := range nodes {
			if node.Addr == match[1]+":"+match[2] {
				var args []any
				for word := range strings.FieldsSeq(match[3]) {
					args = append(args, word)
				}
				do(t, node, args...)
				commands++
			}
		}
	}
	return commands
}

func TestStockRedisIsRefusedWithARemedyThatWorks(t *testing.T) {
	onEveryBuild(t, func(t *testing.T, build rig.RedisOptions) {
		build.Volatile = true
		node := rig.StartRedis(t, build)
		said := refusal(t, node.URL())
		lines := strings.Split(strings.TrimSpace(said), "\n")
		require.Len(t, lines, 3, said)
		assert.Contains(t, lines[0], "issue an ID twice")
		assert.Contains(t, lines[2], "--acks none")
		assert.Equal(t, 1, diagnose(t, node.URL()).exitCode)
		serve(t, node.URL(), "--acks", "none").lock("a")

		require.Equal(t, 1, mend(t, lines[1], node))
		serve(t, node.URL()).lock("b")
		assert.Zero(t, diagnose(t, node.URL()).exitCode)
	})
}

func TestEveryNodeOfAGroupMustSync(t *testing.T) {
	t.Parallel()
	group := rig.StartSentinel(t, rig.SentinelOptions{DownAfter: rig.Patience})
	for _, replica := range group.Replicas() {
		do(t, replica, "CONFIG", "SET", "appendfsync", "everysec")
	}
	said := refusal(t, group.URL())
	serve(t, group.URL(), "--acks", "in-sync").lock("a")
	require.Equal(t, 2, mend(t, said, group.Nodes...))
	serve(t, group.URL()).lock("b")

	do(t, group.Sentinels[1], "SENTINEL", "SET", rig.MasterName, "quorum", 1)
	assert.Contains(t, refusal(t, group.URL()), "quorum is 1 of 3")
	assert.NotContains(t, diagnose(t, group.URL()).holding(), "killed_primary")
}

func TestRecipesRedisFollowsTheSameRule(t *testing.T) {
	t.Parallel()
	main, stock := rig.StartRedis(t, rig.RedisOptions{}), rig.StartRedis(t, rig.RedisOptions{Volatile: true})
	serve(t, main.URL(), "--recipe-redis", "cache="+stock.URL()+" presence="+stock.URL()+" ratelimits="+stock.URL()).takeTour()
	assert.Empty(t, do(t, stock, "KEYS", "*marker"))

	assert.Contains(t, refusal(t, main.URL(), "--recipe-redis", "counters="+stock.URL()), "--recipe-acks counters=none")
	serve(t, main.URL(), "--recipe-redis", "counters="+stock.URL(), "--recipe-acks", "counters=none")
	assert.Contains(t, refusal(t, main.URL(), "--acks", "none", "--min-replicas", "1"), "cannot go with")
	assert.Contains(t, refusal(t, main.URL(), "--acks", "all"), "auto, in-sync, store or none")
}

// refusedFor polls until a new lock is refused as unavailable, with that in the message.
func (s *service) refusedFor(why string) {
	s.t.Helper()
	rig.Eventually(s.t, "a refusal with "+why, func() bool {
		_, err := s.Locks.AcquireLock(s.t.Context(), acquiring(string(suite.RequestID())))
		return status.Code(err) == codes.Unavailable && strings.Contains(err.Error(), why)
	})
}

func TestWritableReplicaIsRefusedOnEveryConnection(t *testing.T) {
	onEveryBuild(t, func(t *testing.T, build rig.RedisOptions) {
		build.Args = []string{"--replica-read-only", "no"}
		pair := rig.StartPair(t, build)
		assert.Contains(t, refusal(t, pair.Replica.URL(), "--acks", "none"), "is a replica")

		endpoint := rig.StartProxy(t, pair.Primary.Addr)
		s := serve(t, pair.Primary.URLVia(endpoint.Addr), "--acks", "none", "--recovery-period", "0")
		s.lock("a")
		endpoint.SetTarget(pair.Replica.Addr)
		endpoint.CutAll()
		_, err := s.Locks.AcquireLock(t.Context(), acquiring("b"))
		require.ErrorContains(t, err, "is a replica")
		assert.Empty(t, do(t, pair.Replica, "KEYS", "*:lock:b"))

		// The primary becomes a replica under a connection that stays open.
		endpoint.SetTarget(pair.Primary.Addr)
		s.lock("c")
		pair.Promote()
		pair.Rejoin()
		s.refusedFor("is a replica")
	})
}

func TestSettingsThatTurnUnsafeStopNewStateAndNotRenewals(t *testing.T) {
	for setting, c := range map[string]struct{ bad, good, why string }{
		"maxmemory-policy": {"volatile-lru", "noeviction", "volatile-lru"},
		"appendfsync":      {"everysec", "always", "does not sync"},
	} {
		t.Run(setting, func(t *testing.T) {
			t.Parallel()
			node := rig.StartRedis(t, rig.RedisOptions{})
			s := serve(t, node.URL())
			lease := s.lock("a")
			do(t, node, "CONFIG", "SET", setting, c.bad)
			s.refusedFor(c.why)
			assert.Contains(t, s.server.WaitLine(c.why), "level=ERROR")
			assert.EqualValues(t, 1, s.server.Metric("tenure_redis_problems"))
			assert.EqualValues(t, 1, s.server.Metric("tenure_ready"), "or SDKs would send no renewals")
			_, err := s.Tokens.IssueToken(t.Context(), &pb.IssueTokenRequest{Purpose: "reset"})
			require.ErrorContains(t, err, c.why)
			require.NotContains(t, err.Error(), node.Addr)
			must(s, s.Locks.RenewLock, renewing(lease))

			do(t, node, "CONFIG", "SET", setting, c.good)
			s.lock("b")
			s.awaitMetric("tenure_redis_problems", 0)
		})
	}
}

func TestReplicaThatJoinsASingleNodeIsReportedAndItsPromotionIsAPossibleLoss(t *testing.T) {
	t.Parallel()
	first, second := rig.StartRedis(t, rig.RedisOptions{}), rig.StartRedis(t, rig.RedisOptions{})
	endpoint := rig.StartProxy(t, first.Addr)
	s := serve(t, first.URLVia(endpoint.Addr), "--recovery-period", "1h")
	host, port, _ := strings.Cut(first.Addr, ":")
	do(t, second, "REPLICAOF", host, port)
	s.server.WaitLine("has replicas")
	s.awaitMetric("tenure_redis_problems", 1)
	s.lock("a")

	// The replica has everything, which the server has no way to know.
	endpoint.SetTarget(rig.FreeAddr(t))
	endpoint.CutAll()
	rig.Eventually(t, "the replica to catch up", func() bool {
		return do(t, first, "GET", "tenure:v1:{0}:marker") == second.Client.Get(t.Context(), "tenure:v1:{0}:marker").Val()
	})
	do(t, second, "REPLICAOF", "NO", "ONE")
	endpoint.SetTarget(second.Addr)
	s.refusedFor("may have lost writes")
	s.awaitMetric(`tenure_redis_losses_total\{kind="possible"`, 1)
}

// documentedSettings are the lines of the redis.conf in docs/operations.md that do not depend on where it runs.
func documentedSettings(t *testing.T) (args []string) {
	page, err := os.ReadFile(filepath.Join(rig.Root(t), "docs", "operations.md"))
	require.NoError(t, err)
	for _, match := range regexp.MustCompile(`(?m)^(append\S+|maxmemory\S*|save|stop-writes\S+) (.*)$`).FindAllStringSubmatch(string(page), -1) {
		args = append(args, "--"+match[1], strings.Trim(match[2], `"`))
	}
	return args
}

func TestDocumentedSettingsSurviveAFailedSnapshot(t *testing.T) {
	t.Parallel()
	// The rig turns snapshots off, so Redis's own default is put back first.
	node := rig.StartRedis(t, rig.RedisOptions{Volatile: true, Args: append([]string{"--save", "3600", "1"}, documentedSettings(t)...)})
	assert.Empty(t, diagnose(t, node.URL()).findings())
	s := serve(t, node.URL())
	lease := s.lock("a")

	dir := node.Client.ConfigGet(t.Context(), "dir").Val()["dir"]
	require.NoError(t, os.Mkdir(filepath.Join(dir, "dump.rdb"), 0o700))
	do(t, node, "BGSAVE")
	rig.Eventually(t, "the snapshot to fail", func() bool {
		return strings.Contains(node.Client.Info(t.Context()).Val(), "rdb_last_bgsave_status:err")
	})
	_, err := s.Locks.RenewLock(t.Context(), renewing(lease))
	require.NoError(t, err)

	stock := rig.StartRedis(t, rig.RedisOptions{Args: []string{"--save", "3600", "1"}})
	assert.Contains(t, diagnose(t, stock.URL()).findings(), "stop-writes-on-bgsave-error no")
}

func TestDoctorAgreesWithServeOnOneNode(t *testing.T) {
	t.Parallel()
	node := rig.StartRedis(t, rig.RedisOptions{})
	do(t, node, "CONFIG", "SET", "maxmemory", 1)
	full := diagnose(t, node.URL())
	assert.Equal(t, 1, full.exitCode)
	assert.Contains(t, full.findings(), "past its maxmemory")

	do(t, node, "CONFIG", "SET", "maxmemory", 0)
	unbounded := diagnose(t, node.URL())
	assert.NotContains(t, unbounded.holding(), "full_memory")
	assert.Contains(t, unbounded.findings(), "has no maxmemory")

	for _, command := range []string{"WAIT", "TIME"} {
		url := rig.StartRedis(t, rig.RedisOptions{Args: []string{"--rename-command", command, "other"}}).URL()
		d := diagnose(t, url, "--min-replicas", "1")
		assert.Contains(t, d.findings(), "denies "+command)
		assert.Empty(t, d.holding())
		assert.Contains(t, refusal(t, url, "--min-replicas", "1"), "denies "+command)
	}
}

func TestDoctorCountsAReplicaThatIsNotAnnounced(t *testing.T) {
	t.Parallel()
	group := rig.StartSentinel(t, rig.SentinelOptions{DownAfter: rig.Patience})
	do(t, group.Replicas()[0], "CONFIG", "SET", "replica-announced", "no")
	rig.Eventually(t, "the sentinels to hide the replica", func() bool {
		return strings.Contains(diagnose(t, group.URL()).findings(), "replica-announced yes")
	})
	d := diagnose(t, group.URL(), "--min-replicas", "1")
	assert.Equal(t, "some replicas", d.Row)
	assert.Len(t, d.Nodes, 3)
}

func TestDoctorPromisesNoFailoverToAReplicaThatRefusesOne(t *testing.T) {
	t.Parallel()
	cluster := rig.StartCluster(t, rig.ClusterOptions{Replicas: 1, DownAfter: rig.Patience})
	rig.Eventually(t, "a whole Cluster", func() bool { return len(diagnose(t, cluster.URL()).holding()) == 6 })
	do(t, cluster.Nodes[3], "CONFIG", "SET", "cluster-replica-no-failover", "yes")
	rig.Eventually(t, "a warning", func() bool { return strings.Contains(diagnose(t, cluster.URL()).findings(), "may be promoted") })
	assert.NotContains(t, diagnose(t, cluster.URL()).holding(), "failover")
}

func TestFormerPrimaryThatRedirectsLeadsToANewConnection(t *testing.T) {
	t.Parallel()
	cluster := rig.StartCluster(t, rig.ClusterOptions{Primaries: 1, Replicas: 1, DownAfter: rig.Patience})
	old := cluster.Primary("")
	endpoint := rig.StartProxy(t, old.Addr)
	s := serve(t, old.URLVia(endpoint.Addr), "--min-replicas", "1")
	lease := s.lock("a")
	endpoint.SetTarget(cluster.Failover("").Addr)
	must(s, s.Locks.RenewLock, renewing(lease))
}

func TestServerStartsUnreadyWhileRedisWantsReplicas(t *testing.T) {
	t.Parallel()
	node := rig.StartRedis(t, rig.RedisOptions{Args: []string{"--min-replicas-to-write", "1"}})
	s := serve(t, node.URL())
	assert.Zero(t, s.server.Metric("tenure_ready"))
	assert.Contains(t, diagnose(t, node.URL()).findings(), "min-replicas-to-write")
	do(t, node, "CONFIG", "SET", "min-replicas-to-write", 0)
	s.awaitMetric("tenure_ready", 1)
	s.lock("a")
}

func TestClusterThatIsDownButAllowsReadsIsUnavailable(t *testing.T) {
	onEveryBuild(t, func(t *testing.T, build rig.RedisOptions) {
		build.Args = []string{"--cluster-allow-reads-when-down", "yes", "--cluster-require-full-coverage", "yes"}
		cluster := rig.StartCluster(t, rig.ClusterOptions{Node: build, DownAfter: 3 * time.Second})
		s := serve(t, cluster.URL())
		alive := cluster.Primary(keyOf("a"))
		cluster.Nodes[(slices.Index(cluster.Nodes, alive)+1)%3].Kill()
		rig.Eventually(t, "the Cluster to be down", func() bool {
			return strings.Contains(alive.Client.ClusterInfo(t.Context()).Val(), "cluster_state:fail")
		})
		_, err := s.Locks.AcquireLock(t.Context(), acquiring("a"))
		suite.RequireReason(t, err, codes.Unavailable, pb.ErrorReason_ERROR_REASON_STORE_UNAVAILABLE)
		_, err = s.Locks.GetLock(t.Context(), &pb.GetLockRequest{Name: "a"})
		suite.RequireReason(t, err, codes.Unavailable, pb.ErrorReason_ERROR_REASON_STORE_UNAVAILABLE)
	})
}
