package engine

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/tests/rig"
)

func TestTTLsPassInRealTime(t *testing.T) {
	onEveryStore(t, func(t *testing.T, e *Engine) {
		set := run(t, e, on(script(`redis.call('SET', KEYS[1], 'x', 'PX', 200) return {'ok'}`), "a"))
		rig.Eventually(t, "the key to expire", func() bool { return run(t, e, on(readScript, "a")).Text(0) == "" })
		require.GreaterOrEqual(t, time.Since(set.SentAt), 200*time.Millisecond)
	})
}

func TestLostReplyIsResentOpenly(t *testing.T) {
	t.Parallel()
	e, _, proxy := proxied(t, Config{})
	require.False(t, run(t, e, on(countScript, "plain")).Resent)

	// Had the library resent by itself, nothing would say that the script ran twice.
	proxy.DropReply("plain")
	reply := run(t, e, on(countScript, "plain"))
	require.True(t, reply.Resent)
	require.EqualValues(t, 3, reply.Int(0))

	trap := proxy.DropReply("guarded")
	require.EqualValues(t, 1, run(t, e, once("id", "guarded")).Int(0))
	trap.Wait()
	require.Equal(t, "1", run(t, e, on(readScript, "guarded")).Text(0))
}

func TestFlushedScriptRunsOnce(t *testing.T) {
	onEveryBuild(t, func(t *testing.T, build rig.RedisOptions) {
		node := rig.StartRedis(t, build)
		e := open(t, Config{URL: node.URL()})
		for want := range int64(3) {
			reply := run(t, e, on(countScript, "a"))
			require.Equal(t, want+1, reply.Int(0))
			require.False(t, reply.Resent)
			tell(t, node, "SCRIPT", "FLUSH")
		}
		require.Zero(t, e.Status().Failures)
	})
}

func TestFullMemoryRefusesOnlyNewState(t *testing.T) {
	onEveryBuild(t, func(t *testing.T, build rig.RedisOptions) {
		node := rig.StartRedis(t, build)
		e := open(t, Config{URL: node.URL()})
		run(t, e, on(countScript, "old"))
		tell(t, node, "CONFIG", "SET", "maxmemory", 1)

		require.ErrorIs(t, fails(t, e, on(countScript, "new")), store.ErrFull)
		tidy := script(`local need_room, allow_writes_when_full = include('store/memory.lua')
need_room(KEYS[1]) redis.call('DEL', KEYS[1]) return {'ok'}`)
		require.ErrorIs(t, fails(t, e, on(tidy, "old")), store.ErrFull)
		keep := script(`local need_room, allow_writes_when_full = include('store/memory.lua')
allow_writes_when_full(KEYS[1]) return {'ok', redis.call('INCR', KEYS[1])}`)
		require.EqualValues(t, 2, run(t, e, on(keep, "old")).Int(0))
		require.NoError(t, e.Check(t.Context()))
	})
}

func TestFaultyScriptIsNeitherResentNorUnavailable(t *testing.T) {
	onEveryStore(t, func(t *testing.T, e *Engine) {
		err := fails(t, e, on(script(`redis.call('INCR', KEYS[1]) error('broken')`), "a"))
		require.NotErrorIs(t, err, store.ErrUnavailable)
		require.Equal(t, "1", run(t, e, on(readScript, "a")).Text(0))
	})
}

// pipelines runs calls that all queue behind one pipeline, and counts the further ones by their markers.
func pipelines(t *testing.T, e *Engine, node *rig.Redis, proxy *rig.Proxy, calls int, call store.Call) (count int) {
	t.Helper()
	run(t, e, call)
	awaitLane(t, e, "no spares", func(l *lane) bool { l.noSparesUntil = time.Now().Add(time.Hour); return true })
	release := stall(t, e, proxy)
	tell(t, node, "CONFIG", "RESETSTAT")
	var results []<-chan error
	for range calls {
		results = append(results, start(t.Context(), e, call))
	}
	awaitLane(t, e, "the calls to queue", func(l *lane) bool { return l.queue.Work() == time.Duration(calls)*call.ExpectedTime() })
	release()
	for _, result := range results {
		require.NoError(t, <-result)
	}
	stats := node.Client.InfoMap(t.Context(), "commandstats").Item("Commandstats", "cmdstat_time")
	_, err := fmt.Sscanf(stats, "calls=%d", &count)
	require.NoError(t, err)
	return count
}

func TestConcurrentCallsShareAPipeline(t *testing.T) {
	t.Parallel()
	e, node, proxy := proxied(t, Config{})
	require.Equal(t, 2, pipelines(t, e, node, proxy, mostJobs+1, on(countScript, "a")))
}

func TestLargeAndSlowCallsCutAPipeline(t *testing.T) {
	t.Parallel()
	e, node, proxy := proxied(t, Config{})
	large := make([]byte, 1<<20)
	require.Equal(t, 3, pipelines(t, e, node, proxy, 12, on(countScript, "a", large)))

	tell(t, node, "SET", keyOf("large"), large)
	read := on(script(`return {'large', redis.call('GET', KEYS[1])}`), "large")
	read.Work.Bytes = len(large)
	require.Equal(t, 3, pipelines(t, e, node, proxy, 12, read))

	slow := on(countScript, "a")
	slow.Work.Steps = 3000
	require.Equal(t, 6, pipelines(t, e, node, proxy, 12, slow))
}

func TestCancelledCallIsNeverSent(t *testing.T) {
	t.Parallel()
	e, _, proxy := proxied(t, Config{})
	run(t, e, on(countScript, "a"))
	release := stall(t, e, proxy)
	ctx, cancel := context.WithCancel(t.Context())
	result := start(ctx, e, on(countScript, "a"))
	awaitQueue(t, e, 1)
	cancel()
	require.ErrorIs(t, <-result, context.Canceled)
	release()
	require.Equal(t, "1", run(t, e, on(readScript, "a")).Text(0))
}

func TestCallThatIsInFlightEndsWithItsContext(t *testing.T) {
	t.Parallel()
	e, _, proxy := proxied(t, Config{})
	run(t, e, on(countScript, "held"))
	trap := proxy.HoldReply("held")
	ctx, cancel := context.WithCancel(t.Context())
	result := start(ctx, e, on(countScript, "held"))
	trap.Wait()
	cancel()
	require.ErrorIs(t, <-result, context.Canceled)

	next := start(t.Context(), e, on(countScript, "other"))
	trap.Release()
	require.NoError(t, <-next)
	require.EqualValues(t, 2, run(t, e, on(countScript, "other")).Int(0), "the late reply must reach no other call")
}

func TestOverloadSparesEssentialCalls(t *testing.T) {
	t.Parallel()
	e, _, proxy := proxied(t, Config{MaxInFlight: 1})
	release := stall(t, e, proxy)
	call := on(countScript, "a")
	first := start(t.Context(), e, on(countScript, "first"))
	awaitQueue(t, e, 1)
	require.ErrorIs(t, fails(t, e, call), store.ErrOverloaded)
	call.Essential = true
	result := start(t.Context(), e, call)
	awaitQueue(t, e, 2)
	release()
	require.NoError(t, <-first)
	require.NoError(t, <-result)
	require.EqualValues(t, 2, run(t, e, on(countScript, "a")).Int(0))
}

func TestOutageIsUnavailableAndPasses(t *testing.T) {
	t.Parallel()
	node := rig.StartRedis(t, rig.RedisOptions{})
	e := open(t, Config{URL: node.URL(), Timeout: DefaultTimeout})

	node.Pause()
	require.EqualError(t, fails(t, e, on(countScript, "a")), "the store is unavailable: Redis did not answer in time")
	node.Kill()
	err := fails(t, e, on(countScript, "a"))
	require.EqualError(t, err, "the store is unavailable: Redis cannot be reached")
	require.Contains(t, store.Detail(err), node.Addr)
	require.ErrorIs(t, e.Check(t.Context()), store.ErrUnavailable)

	node.Restart()
	runEventually(t, e, on(countScript, "a"))
}

func TestCloseEndsCallsInFlight(t *testing.T) {
	t.Parallel()
	e, _, proxy := proxied(t, Config{Timeout: time.Hour})
	trap := proxy.HoldReply("held")
	result := start(t.Context(), e, on(countScript, "held"))
	trap.Wait()
	e.Close()
	require.ErrorIs(t, <-result, store.ErrDraining)
	require.ErrorIs(t, fails(t, e, on(countScript, "a")), store.ErrDraining)
}

func TestRefusalsByRedisAreExplained(t *testing.T) {
	onEveryBuild(t, func(t *testing.T, build rig.RedisOptions) {
		build.User, build.Password = "tenure", "secret"
		node := rig.StartRedis(t, build)
		e := open(t, Config{URL: node.URL()})
		refused := func(meaning string) {
			t.Helper()
			require.EqualError(t, fails(t, e, on(countScript, "a")), "the store is unavailable: "+meaning)
		}
		tell(t, node, "CONFIG", "SET", "min-replicas-to-write", 1)
		refused("Redis has fewer replicas than its min-replicas-to-write")
		tell(t, node, "CONFIG", "SET", "min-replicas-to-write", 0)

		tell(t, node, "ACL", "SETUSER", "tenure", "-incr") // Met inside the script.
		refused("the Redis user lacks a permission")
		tell(t, node, "ACL", "SETUSER", "tenure", "+incr", "-evalsha")
		refused("the Redis user lacks a permission")

		tell(t, node, "ACL", "SETUSER", "tenure", "off")
		tell(t, node, "CLIENT", "KILL", "USER", "tenure")
		refused("Redis refused the user name or password")
	})
}
