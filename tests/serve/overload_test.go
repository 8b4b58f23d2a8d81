package serve_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

func requireOverloaded(t *testing.T, err error) {
	t.Helper()
	suite.RequireReason(t, err, codes.ResourceExhausted, tenurev1.ErrorReason_ERROR_REASON_OVERLOADED)
	details := status.Convert(err).Details()
	require.Len(t, details, 2)
	require.Equal(t, 100*time.Millisecond, details[1].(*errdetails.RetryInfo).GetRetryDelay().AsDuration())
}

func TestOverloadIsRefusedAtOnceWhileRenewalsAndReleasesGetThrough(t *testing.T) {
	t.Parallel()
	const room, calls = 4, 20
	redis := rig.StartRedis(t, rig.RedisOptions{})
	s := suite.StartServer(t, "--redis", redis.URL(), "--redis-timeout=5m", "--max-in-flight=4")
	stubs := suite.Dial(t, s.Addr, "")
	kept, freed := acquire(t, stubs, "kept"), acquire(t, stubs, "freed")

	redis.Pause()
	results := make(chan error, calls)
	for range calls {
		go func() { results <- getLock(t, stubs) }()
	}
	for range calls - room {
		requireOverloaded(t, <-results)
	}
	// Redis cannot answer yet, so the only answer that these can get is a refusal, which takes no longer than one more.
	renewal := background(func() error { return renew(t, stubs, kept) })
	releasing := background(func() error { return release(t, stubs, freed) })
	for range calls {
		requireOverloaded(t, getLock(t, stubs))
	}
	redis.Resume()

	require.NoError(t, <-renewal)
	require.NoError(t, <-releasing)
	served := 0
	for range room {
		if <-results == nil {
			served++
		}
	}
	require.GreaterOrEqual(t, served, room-1, "the health check may have had one place")
	require.NoError(t, getLock(t, stubs))
}

func TestWaitersHaveRoomOfTheirOwn(t *testing.T) {
	t.Parallel()
	s := suite.StartServer(t, "--redis", rig.StartRedis(t, rig.RedisOptions{}).URL(), "--max-in-flight=4", "--max-waiters=12")
	stubs := suite.Dial(t, s.Addr, "")
	lease := acquire(t, stubs, "a")
	for waiters := 1; waiters <= 12; waiters++ {
		background(func() error { return waitFor(t, stubs, "a") })
		awaitMetric(t, s, "tenure_lock_waiters", waiters)
	}

	requireOverloaded(t, waitFor(t, stubs, "a"))
	acquire(t, stubs, "another")
	require.NoError(t, renew(t, stubs, lease))
}

func TestNamespaceThatFillsItsShareLeavesRoomForOthers(t *testing.T) {
	t.Parallel()
	redis := rig.StartRedis(t, rig.RedisOptions{})
	s := suite.StartServer(t, "--redis", redis.URL(), "--redis-timeout=5m", "--max-in-flight=4", "--max-waiters=3")
	greedy, other := suite.Dial(t, s.Addr, "greedy"), suite.Dial(t, s.Addr, "other")
	acquire(t, greedy, "a")
	for waiters := 1; waiters <= 3; waiters++ {
		background(func() error { return waitFor(t, greedy, "a") })
		awaitMetric(t, s, "tenure_lock_waiters", waiters)
	}
	requireOverloaded(t, waitFor(t, greedy, "a"))
	require.NoError(t, waitFor(t, other, "free"))

	redis.Pause()
	results := make(chan error, 5)
	for range 5 {
		go func() { results <- getLock(t, greedy) }()
	}
	requireOverloaded(t, <-results)
	neighbour := background(func() error { return getLock(t, other) })
	for range 20 {
		requireOverloaded(t, getLock(t, greedy))
	}
	redis.Resume()
	require.NoError(t, <-neighbour)
}

func TestRenewalsAndReleasesDoNotWaitBehindOtherCalls(t *testing.T) {
	t.Parallel()
	redis := rig.StartRedis(t, rig.RedisOptions{})
	proxy := rig.StartProxy(t, redis.Addr)
	s := suite.StartServer(t, "--redis", redis.URLVia(proxy.Addr), "--redis-timeout=5m")
	stubs := suite.Dial(t, s.Addr, "")
	lease := acquire(t, stubs, "kept")

	trap := proxy.HoldReply("stuck-lock")
	stuck := background(func() error { return waitFor(t, stubs, "stuck-lock") })
	trap.Wait()
	require.NoError(t, renew(t, stubs, lease))
	require.NoError(t, release(t, stubs, lease))
	trap.Release()
	require.NoError(t, <-stuck)
}
