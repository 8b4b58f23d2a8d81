package locks

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

const liveness = 3 * time.Second

func onEachBuild(t *testing.T, test func(*testing.T, *rig.Redis)) {
	t.Parallel()
	for _, build := range rig.Builds(t) {
		t.Run(build.Name, func(t *testing.T) { test(t, rig.StartRedis(t, rig.RedisOptions{Binary: build.Binary})) })
	}
}

// scriptsRun leaves out the two that surround each pipeline. The marker begins with the count of pipelines.
func scriptsRun(t *testing.T, redis *rig.Redis) int {
	var scripts, pipelines int
	stats := redis.Client.InfoMap(t.Context(), "commandstats").Item("Commandstats", "cmdstat_evalsha")
	_, err := fmt.Sscanf(stats+" "+redis.Client.Get(t.Context(), "tenure:v1:{0}:marker").Val(), "calls=%d%s %d", &scripts, new(string), &pipelines)
	require.NoError(t, err)
	return scripts - 2*pipelines
}

func TestDeadWaitersDelayTheQueueByOneInterval(t *testing.T) {
	t.Parallel()
	redis := rig.StartRedis(t, rig.RedisOptions{})
	process := suite.StartServer(t, "--redis", redis.URL())
	doomed, survivor := dial(t, process.Addr), start(t, redis.URL())
	holder := survivor.take(exclusive("x"))
	for range 100 {
		doomed.wait(exclusive("x"))
	}
	survivor.awaitWaiters("x", 100)
	live := survivor.queue(exclusive("x"))
	queues := redis.Client.Keys(t.Context(), "*:lock-queue:*").Val()
	require.Len(t, queues, 1)

	process.Kill()
	survivor.release(holder)
	suite.Outwait(time.Now().Add(liveness))
	// One interval has passed, so the next script must drop them all, whatever it answers.
	_, _ = survivor.try(lasting(100*time.Millisecond, exclusive("x")))
	assert.LessOrEqual(t, redis.Client.ZCard(t.Context(), queues[0]).Val(), int64(1))
	live.granted()
}

func TestWaiterKeepsItsPlaceWhenItsInstanceDies(t *testing.T) {
	t.Parallel()
	redis := rig.StartRedis(t, rig.RedisOptions{})
	process := suite.StartServer(t, "--redis", redis.URL())
	survivor := start(t, redis.URL())
	holder, r := survivor.take(exclusive("x")), exclusive("x")
	first := dial(t, process.Addr).queue(r)
	later := survivor.queue(exclusive("x"))

	process.Kill()
	require.Equal(t, codes.Unavailable, status.Code(first.failure()))
	requireOrder(survivor, holder, survivor.wait(r), later)
}

func TestWaitersAreServedInOrderWithoutHints(t *testing.T) {
	t.Parallel()
	redis := rig.StartRedis(t, rig.RedisOptions{})
	proxy := rig.StartProxy(t, redis.Addr)
	a, b := start(t, redis.URLVia(proxy.Addr)), start(t, redis.URLVia(proxy.Addr))
	proxy.DropMessages(true)
	holder := a.take(exclusive("x"))
	requireOrder(a, holder, a.queue(exclusive("x")), b.queue(exclusive("x")), b.queue(exclusive("x")), a.queue(exclusive("x")))
	assert.Positive(t, proxy.DroppedMessages())
}

func TestWaitersAreWokenByPush(t *testing.T) {
	t.Parallel()
	suite.RunWithoutPolling(t, waitersAreServedInOrder)
}

func TestWaitersNeverPoll(t *testing.T) {
	t.Parallel()
	redis := rig.StartRedis(t, rig.RedisOptions{})
	a, b := start(t, redis.URL()), start(t, redis.URL())
	holder := a.take(exclusive("x"))
	var first []*waiter
	for range 40 {
		first = append(first, b.queue(exclusive("x")))
	}
	for range 960 {
		b.wait(exclusive("x"))
	}
	a.awaitWaiters("x", 1000)

	a.take(lasting(liveness+time.Second, exclusive("timer")))
	before, began := scriptsRun(t, redis), time.Now()
	a.wait(exclusive("timer")).granted()
	perSecond := float64(scriptsRun(t, redis)-before) / time.Since(began).Seconds()
	// The two servers' checks of Redis are four of these. Waiters that polled would make a thousand.
	assert.Less(t, perSecond, 20.0, "scripts a second with 1,000 waiters")
	assert.EqualValues(t, 1000, a.get("x").Waiters, "they outlive the liveness interval")
	requireOrder(a, holder, first...)
}

func TestLostRedisReplyTakesEffectOnce(t *testing.T) {
	onEachBuild(t, func(t *testing.T, redis *rig.Redis) {
		proxy := rig.StartProxy(t, redis.Addr)
		s := start(t, redis.URLVia(proxy.Addr))
		losing := func(call func()) {
			trap := proxy.DropReply("guarded")
			call()
			trap.Wait()
		}

		var l *lease
		losing(func() {
			l = s.take(&request{Name: "guarded", Ttl: dur(long), Mode: tenurev1.LockMode_LOCK_MODE_SHARED})
		})
		assert.Equal(t, []int64{l.Fence}, fences(s.get("guarded").Holders))
		losing(func() { require.NoError(t, errorOf(s.renew(l, long))) })
		losing(func() { assert.True(t, s.revoke(l, true)) })

		l = s.take(exclusive("guarded"))
		losing(func() {
			resp, err := s.ReleaseLock(s.ctx, &tenurev1.ReleaseLockRequest{Name: l.Name, LeaseId: l.LeaseId})
			require.NoError(t, err)
			assert.True(t, resp.Resent)
		})
		assert.Empty(t, s.get("guarded").Holders)
	})
}

func TestLostServerReplyTakesEffectOnce(t *testing.T) {
	t.Parallel()
	redis := rig.StartRedis(t, rig.RedisOptions{})
	process, other := suite.StartServer(t, "--redis", redis.URL()), start(t, redis.URL())
	proxy := rig.StartProxy(t, process.Addr)
	losing := func(call func(server) error) {
		trap := proxy.DropReply("guarded")
		require.Equal(t, codes.Unavailable, status.Code(call(dial(t, proxy.Addr))))
		trap.Wait()
	}

	r := shared("guarded", 0)
	losing(func(s server) error { return errorOf(s.try(r)) })
	granted := fences(other.get("guarded").Holders)
	l := other.take(r)
	assert.Equal(t, []int64{l.Fence}, granted)
	assert.Equal(t, granted, fences(other.get("guarded").Holders))

	revoke := &tenurev1.RevokeLockRequest{Name: l.Name, Fence: l.Fence, Force: true, RequestId: suite.RequestID()}
	losing(func(s server) error { return errorOf(s.RevokeLock(s.ctx, revoke)) })
	resp, err := other.RevokeLock(other.ctx, revoke)
	require.NoError(t, err)
	assert.True(t, resp.Revoked)

	l = other.take(exclusive("guarded"))
	losing(func(s server) error {
		return errorOf(s.ReleaseLock(s.ctx, &tenurev1.ReleaseLockRequest{Name: l.Name, LeaseId: l.LeaseId}))
	})
	successor := other.take(exclusive("guarded"))
	assert.False(t, other.release(l))
	assert.Equal(t, []int64{successor.Fence}, fences(other.get("guarded").Holders))
}

func TestGrantToACallerWithoutRequestIDIsUndoneIfItLeft(t *testing.T) {
	t.Parallel()
	redis := rig.StartRedis(t, rig.RedisOptions{})
	proxy := rig.StartProxy(t, redis.Addr)
	process := suite.StartServer(t, "--redis", redis.URLVia(proxy.Addr))
	s, direct := dial(t, process.Addr), start(t, redis.URL())

	trap := proxy.HoldReply("guarded")
	w := s.wait(&request{Name: "guarded", Ttl: dur(long)})
	trap.Wait()
	require.Len(t, direct.get("guarded").Holders, 1)
	w.cancel()
	require.Error(t, w.failure())
	// This needs no Redis, and follows the cancellation on the same connection.
	require.Equal(t, codes.InvalidArgument, status.Code(errorOf(s.try(&request{}))))
	trap.Release()
	direct.awaitFree("guarded")
}

func TestFullMemoryRefusesOnlyNewState(t *testing.T) {
	onEachBuild(t, func(t *testing.T, redis *rig.Redis) {
		s := start(t, redis.URL())
		holder, reader, revoked := s.take(exclusive("x")), s.take(shared("s", 0)), s.take(shared("s", 0))
		leaver := exclusive("x")
		next, left := s.queue(exclusive("x")), s.queue(leaver)
		require.NoError(t, redis.Client.ConfigSet(t.Context(), "maxmemory", "1").Err())

		for _, r := range []*request{exclusive("new"), shared("s", 0), exclusive("x")} {
			suite.RequireReason(t, s.wait(r).failure(), codes.ResourceExhausted, tenurev1.ErrorReason_ERROR_REASON_STORE_FULL)
		}
		assert.Empty(t, s.get("new").Holders)
		assert.Len(t, s.get("s").Holders, 2)

		require.NoError(t, errorOf(s.renew(holder, 2*long)))
		require.NoError(t, errorOf(s.renew(reader, time.Second)))
		assert.True(t, s.revoke(revoked, false))
		assert.True(t, s.revoke(revoked, true))
		assert.True(t, s.release(reader))
		s.withdraw(leaver)
		requireWithdrawn(t, left.failure())
		requireOrder(s, holder, next)
	})
}

func TestFencesRiseAfterRedisForgets(t *testing.T) {
	onEachBuild(t, func(t *testing.T, redis *rig.Redis) {
		s := start(t, redis.URL(), "--recovery-period", "0")
		before := s.take(exclusive("x"))
		require.NoError(t, redis.Client.FlushAll(t.Context()).Err())
		requireLost(t, errorOf(s.renew(before, long)))
		after := s.take(exclusive("x"))
		assert.Greater(t, after.Fence, before.Fence)

		// A counter ahead of the clock is what a backward step of the clock leaves. All 16 digits must count.
		counters := redis.Client.Keys(t.Context(), "*:fence").Val()
		require.Len(t, counters, 1)
		require.NoError(t, redis.Client.Set(t.Context(), counters[0], "9007199254740001", 0).Err())
		s.release(after)
		assert.EqualValues(t, 9007199254740002, s.take(exclusive("x")).Fence)
	})
}

func TestRedisHoldsNoSecretAndNothingForEver(t *testing.T) {
	t.Parallel()
	redis := rig.StartRedis(t, rig.RedisOptions{})
	s := start(t, redis.URL())
	held, waiting, withdrawn := exclusive("x"), exclusive("x"), exclusive("x")
	l := s.take(held)
	s.queue(waiting)
	s.withdraw(withdrawn)
	s.revoke(l, false)

	var contents strings.Builder
	for _, key := range redis.Records() {
		fmt.Fprintln(&contents, key, redis.Client.Get(t.Context(), key).Val(), redis.Client.ZRange(t.Context(), key, 0, -1).Val())
		if !strings.HasSuffix(key, ":fence") {
			assert.Positive(t, redis.Client.PTTL(t.Context(), key).Val(), key)
		}
	}
	assert.Contains(t, contents.String(), strconv.FormatInt(l.Fence, 10))
	for _, secret := range []string{l.LeaseId, string(held.RequestId), string(waiting.RequestId), string(withdrawn.RequestId)} {
		assert.NotContains(t, contents.String(), secret)
	}
}

func TestFullQueueRefusesTheNextWaiter(t *testing.T) {
	t.Parallel()
	redis := rig.StartRedis(t, rig.RedisOptions{})
	s := start(t, redis.URL())
	s.take(exclusive("x"))
	s.queue(exclusive("x"))
	// These stand for other instances' waiters.
	queue := redis.Client.Keys(t.Context(), "*:lock-queue:x").Val()[0]
	fill := `for i = 1, 9998 do redis.call('ZADD', KEYS[1], 9e15, i) end return 0`
	require.NoError(t, redis.Client.Eval(t.Context(), fill, []string{queue}).Err())

	s.queue(exclusive("x"))
	err := s.wait(exclusive("x")).failure()
	suite.RequireReason(t, err, codes.ResourceExhausted, tenurev1.ErrorReason_ERROR_REASON_LIMIT_REACHED)
	assert.ErrorContains(t, err, "10,000")
}
