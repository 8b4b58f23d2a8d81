package topology

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

const (
	proven   = `tenure_redis_losses_total\{kind="proven"`
	possible = `tenure_redis_losses_total\{kind="possible"`
)

// serveHolding starts a server whose recovery holds outlast the test, so that a test ends each one itself.
func serveHolding(t *testing.T, url string, flags ...string) *service {
	return serve(t, url, append(flags, "--recovery-period", "1h")...)
}

func endHold(t *testing.T, node *rig.Redis) {
	for _, key := range do(t, node, "KEYS", "tenure:v1:{*}:hold").([]any) {
		do(t, node, "DEL", key)
	}
}

// answered repeats a call until its answer is not that of an outage.
func answered(t *testing.T, call func() error) (err error) {
	t.Helper()
	rig.Eventually(t, "an answer from Redis", func() bool {
		err = call()
		return status.Code(err) != codes.Unavailable || suite.Reason(err) == pb.ErrorReason_ERROR_REASON_RECOVERING
	})
	return err
}

func (s *service) try(name string) error {
	request := acquiring(name)
	return answered(s.t, func() error { return suite.ErrorOf(s.Locks.AcquireLock(s.t.Context(), request)) })
}

func requireHold(t *testing.T, err error, cause string) {
	t.Helper()
	suite.RequireReason(t, err, codes.Unavailable, pb.ErrorReason_ERROR_REASON_RECOVERING)
	require.ErrorContains(t, err, cause)
}

// requireNoHold tries enough names to reach every shard.
func (s *service) requireNoHold() {
	s.t.Helper()
	for range 30 {
		require.NoError(s.t, s.try(string(suite.RequestID())))
	}
	require.Zero(s.t, s.server.Metric("tenure_redis_losses_total"))
}

func TestRivalWaitsUntilTheHolderOfALostLeaseCanKnow(t *testing.T) {
	forget := map[string]func(*testing.T, *rig.Redis){
		"restarted empty": func(_ *testing.T, node *rig.Redis) { node.Restart() },
		"flushed":         func(t *testing.T, node *rig.Redis) { do(t, node, "FLUSHALL") },
	}
	onEveryBuild(t, func(t *testing.T, build rig.RedisOptions) {
		for name, forget := range forget {
			t.Run(name, func(t *testing.T) {
				build.Volatile = true
				node := rig.StartRedis(t, build)
				s := serveHolding(t, node.URL(), "--acks", "none")
				lease := s.lock("a")
				forget(t, node)

				err := s.try("a")
				requireHold(t, err, "Redis has lost writes")
				delay := status.Convert(err).Details()[1].(*errdetails.RetryInfo).GetRetryDelay().AsDuration()
				assert.InDelta(t, time.Hour, delay, float64(10*time.Minute))
				_, err = answer(s, s.Locks.RenewLock, renewing(lease))
				suite.RequireReason(t, err, codes.FailedPrecondition, pb.ErrorReason_ERROR_REASON_LEASE_LOST)

				s.awaitMetric(proven, 1)
				s.server.WaitLine("Redis has lost writes")
				rig.Eventually(t, "the hold to show", func() bool { return s.server.Metric("tenure_recovery_hold_seconds") > 0 })
				assert.Equal(t, "Redis has lost writes", diagnose(t, node.URL(), "--acks", "none").Shards[0].HoldCause)
				requireHold(t, serve(t, node.URL(), "--acks", "none", "--recovery-period", "0").try("b"), "Redis has lost writes")
			})
		}
	})
}

func TestHoldEndsByItself(t *testing.T) {
	t.Parallel()
	node := rig.StartRedis(t, rig.RedisOptions{})
	const period = 2 * time.Second
	s := serve(t, node.URL(), "--recovery-period", period.String())
	lost := s.lock("a")
	flushed := time.Now()
	do(t, node, "FLUSHALL")
	request := acquiring("a")
	request.Wait = hour
	require.Greater(t, must(s, s.Locks.AcquireLock, request).Lease.Fence, lost.Fence)
	require.GreaterOrEqual(t, time.Since(flushed), period-time.Millisecond)
}

func TestHoldStopsLeasesAndClaimsAndNothingElse(t *testing.T) {
	t.Parallel()
	node := rig.StartRedis(t, rig.RedisOptions{})
	s, ctx := serveHolding(t, node.URL()), t.Context()
	jobs, events := pb.NewJobServiceClient(s.Conn), pb.NewEventServiceClient(s.Conn)
	survivor := s.lock("survivor")
	claim := must(s, s.Operations.BeginOperation, &pb.BeginOperationRequest{Key: "done", ClaimTtl: hour}).GetStarted()
	must(s, s.Operations.CompleteOperation, &pb.CompleteOperationRequest{Key: "done", ClaimId: claim.ClaimId})
	do(t, node, "DEL", "tenure:v1:{0}:marker")

	requireHold(t, s.try("a"), "lost writes")
	requireHold(t, suite.ErrorOf(s.Operations.BeginOperation(ctx, &pb.BeginOperationRequest{Key: "new"})), "lost writes")
	must(s, jobs.ScheduleJob, &pb.ScheduleJobRequest{Name: "q"})
	requireHold(t, suite.ErrorOf(jobs.ClaimJobs(ctx, &pb.ClaimJobsRequest{Name: "q"})), "lost writes")
	must(s, events.SetEventGroup, &pb.SetEventGroupRequest{Name: "s", Group: "g"})
	must(s, events.PublishEvent, &pb.PublishEventRequest{Name: "s"})
	consumer, err := events.ConsumeEvents(ctx, &pb.ConsumeEventsRequest{Name: "s", Group: "g"})
	require.NoError(t, err)
	batch, err := consumer.Recv()
	require.NoError(t, err)
	require.Empty(t, batch.Deliveries)

	must(s, s.Locks.RenewLock, renewing(survivor))
	must(s, s.Sessions.CreateSession, &pb.CreateSessionRequest{})
	require.NotNil(t, must(s, s.Operations.BeginOperation, &pb.BeginOperationRequest{Key: "done"}).GetCompleted())

	// Waiting calls go on waiting, and those for a lock keep their order.
	granted, claimed := make(chan int, 2), make(chan error, 2)
	for i := range 2 {
		go func() {
			request := acquiring("a")
			request.Wait = hour
			if _, err := s.Locks.AcquireLock(ctx, request); err == nil {
				granted <- i
			}
		}()
		rig.Eventually(t, "a waiter", func() bool { return must(s, s.Locks.GetLock, &pb.GetLockRequest{Name: "a"}).Waiters == int32(i+1) })
	}
	go func() { claimed <- suite.ErrorOf(jobs.ClaimJobs(ctx, &pb.ClaimJobsRequest{Name: "q", Wait: hour})) }()
	go func() {
		claimed <- suite.ErrorOf(s.Operations.BeginOperation(ctx, &pb.BeginOperationRequest{Key: "new", Wait: hour}))
	}()
	s.awaitMetric(`tenure_open_calls\{method="(ClaimJobs|BeginOperation)"`, 2)
	require.Zero(t, len(granted)+len(claimed))

	endHold(t, node)
	require.Equal(t, 0, <-granted)
	require.NoError(t, <-claimed)
	require.NoError(t, <-claimed)
	for len(batch.Deliveries) == 0 {
		batch, err = consumer.Recv()
		require.NoError(t, err)
	}
}

func TestRestartThatTheModeDoesNotCoverIsAPossibleLoss(t *testing.T) {
	t.Parallel()
	node := rig.StartRedis(t, rig.RedisOptions{})
	s := serveHolding(t, node.URL(), "--acks", "none")
	s.lock("a")
	// The instance that notices need not have seen the earlier run.
	s.server.Kill()
	node.Restart()
	s.server.Restart()
	requireHold(t, s.try("b"), "may have lost writes")
	s.awaitMetric(possible, 1)
}

// The second instance remembers too little to see the loss, and raises the count past what the first remembers.
func TestLossIsProvenAfterAnotherInstanceHasRaisedTheCount(t *testing.T) {
	t.Parallel()
	node := rig.StartRedis(t, rig.RedisOptions{Volatile: true})
	proxy := rig.StartProxy(t, node.Addr)
	first := serveHolding(t, node.URLVia(proxy.Addr), "--min-replicas", "0")
	do(t, node, "SAVE")
	first.lock("a")
	proxy.SetTarget(rig.FreeAddr(t))
	node.Restart()

	second := serveHolding(t, node.URL(), "--min-replicas", "0")
	for range 1000 {
		must(second, second.Locks.GetLock, &pb.GetLockRequest{Name: "a"})
	}
	proxy.SetTarget(node.Addr)
	requireHold(t, first.try("b"), "has lost writes")
	requireHold(t, second.try("a"), "has lost writes")
}

func TestFlushedShardOfAClusterHoldsOnlyItsOwnLocks(t *testing.T) {
	onEveryBuild(t, func(t *testing.T, build rig.RedisOptions) {
		cluster := rig.StartCluster(t, rig.ClusterOptions{Node: build, Replicas: 1, DownAfter: rig.Patience})
		s := serveHolding(t, cluster.URL())
		s.requireNoHold()
		flushed := cluster.Primary(keyOf("a"))
		do(t, flushed, "FLUSHALL")
		for i := range 20 {
			if name := fmt.Sprint("name", i); cluster.Primary(keyOf(name)) == flushed {
				requireHold(t, s.try(name), "has lost writes")
			} else {
				require.NoError(t, s.try(name))
			}
		}
	})
}

func TestUncoveredFailoverOfAClusterIsALoss(t *testing.T) {
	t.Parallel()
	cluster := rig.StartCluster(t, rig.ClusterOptions{Replicas: 1, DownAfter: rig.Patience})
	s := serveHolding(t, cluster.URL(), "--acks", "none")
	s.lock("a")
	cluster.Failover(keyOf("a"))
	requireHold(t, s.try("a"), "lost writes")
}

func TestSteppedClockIsLoggedAndCounted(t *testing.T) {
	onEveryBuild(t, func(t *testing.T, build rig.RedisOptions) {
		build.Clock = rig.NewClock(t)
		node := rig.StartRedis(t, build)
		s := serveHolding(t, node.URL())
		s.lock("a")

		build.Clock.Step(-time.Hour)
		s.awaitMetric(`tenure_redis_clock_steps_total\{direction="back"`, 1)
		s.server.WaitLine("clock stepped back")
		s.requireNoHold()

		build.Clock.Step(time.Hour + 61*time.Minute)
		requireHold(t, s.try("a"), "clock stepped forward")
		s.awaitMetric(`tenure_redis_clock_steps_total\{direction="forward"`, 1)
		s.awaitMetric(proven, 1)

		// Correcting the clock must not lengthen the hold.
		build.Clock.Step(-61 * time.Minute)
		rig.Eventually(t, "the hold to be one period again", func() bool {
			return node.Client.PTTL(t.Context(), keyOf("a")+"hold").Val() <= time.Hour
		})
		requireHold(t, s.try("a"), "clock stepped forward")
	})
}

// The rest show that no hold is false.

func TestPausedRedisIsNoSteppedClock(t *testing.T) {
	t.Parallel()
	node := rig.StartRedis(t, rig.RedisOptions{})
	s := serveHolding(t, node.URL())
	node.Pause()
	s.awaitMetric("tenure_ready", 0)
	node.Resume()
	s.requireNoHold()
	require.Zero(t, s.server.Metric("tenure_redis_clock_steps_total"))
}

func TestFirstStartAndRestartsThatAreCoveredHoldNothing(t *testing.T) {
	for name, flags := range map[string][]string{"auto": nil, "store": {"--acks", "store"}, "a fixed count": {"--min-replicas", "0"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			node := rig.StartRedis(t, rig.RedisOptions{})
			a, b := serveHolding(t, node.URL(), flags...), serveHolding(t, node.URL(), flags...)
			for _, restart := range []func(){func() {}, a.server.Restart, b.server.Restart, node.Restart} {
				restart()
				a.requireNoHold()
				b.requireNoHold()
			}
		})
	}
}

func TestReshardingHoldsNothing(t *testing.T) {
	onEveryBuild(t, func(t *testing.T, build rig.RedisOptions) {
		cluster := rig.StartCluster(t, rig.ClusterOptions{Node: build, DownAfter: rig.Patience})
		// This mode suspects every change of primary.
		s := serveHolding(t, cluster.URL(), "--acks", "none")
		s.requireNoHold()
		for round := range 2 {
			for i, node := range cluster.Nodes {
				marker := do(t, node, "KEYS", "tenure:v1:{*}:marker").([]any)[0].(string)
				move := cluster.BeginMove(marker, cluster.Nodes[(i+1+round)%3])
				move.MoveKeys(1000)
				must(s, s.Locks.GetLock, &pb.GetLockRequest{Name: nameOn(cluster, node, marker)})
				move.Finish()
				s.requireNoHold()
			}
		}
		s.server.Restart()
		s.requireNoHold()
	})
}

// nameOn finds a lock that is on a node, and not in the slot of a key.
func nameOn(cluster *rig.Cluster, node *rig.Redis, notWith string) string {
	for i := 0; ; i++ {
		name := fmt.Sprint(i)
		if cluster.Slot(keyOf(name)) != cluster.Slot(notWith) && cluster.Primary(keyOf(name)) == node {
			return name
		}
	}
}
