package store

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/tests/rig"
)

func TestPreludeKeepsMicrosecondsExact(t *testing.T) {
	onEveryStore(t, func(t *testing.T, s *Store) {
		reply := run(t, s, on(NewScript(`return {'ok', int(9007199254740991), int(now_us), now_us, now}`), "a"))
		require.Equal(t, "9007199254740991", reply.Text(0))
		require.Equal(t, reply.Int(2), reply.Int(1))
		require.Equal(t, reply.Int(2)/1000, reply.Int(3))
		require.WithinRange(t, time.UnixMicro(reply.Int(1)), reply.SentAt.Add(-time.Second), time.Now().Add(time.Second))
	})
}

func TestPaddedFieldsAreDecimal(t *testing.T) {
	onEveryStore(t, func(t *testing.T, s *Store) {
		require.EqualValues(t, 10, run(t, s, on(NewScript(`return {'ok', number('x0010', 2, 5)}`), "a")).Int(0))
	})
}

func TestTTLsPassInRealTime(t *testing.T) {
	onEveryStore(t, func(t *testing.T, s *Store) {
		set := run(t, s, on(NewScript(`redis.call('SET', KEYS[1], 'x', 'PX', 200) return {'ok'}`), "a"))
		rig.Eventually(t, "the key to expire", func() bool { return run(t, s, on(readScript, "a")).Text(0) == "" })
		require.GreaterOrEqual(t, time.Since(set.SentAt), 200*time.Millisecond)
	})
}

func TestReceiptGivesTheFirstAnswer(t *testing.T) {
	onEveryStore(t, func(t *testing.T, s *Store) {
		const awkward = "3:a\x00\xff:"
		for range 2 {
			reply := run(t, s, once("first", "a", awkward))
			require.Equal(t, []any{"ok", int64(1), awkward}, []any{reply.Status, reply.Int(0), reply.Text(1)})
		}
		require.EqualValues(t, 1, s.Stats().Replays)
		require.ErrorIs(t, fails(t, s, once("first", "a", "other")), ErrRequestIDReused)
		require.EqualValues(t, 2, run(t, s, once("second", "a", "")).Int(0))
		require.Empty(t, run(t, s, once("second", "a", "")).Text(1))
	})
}

func TestPackedReplyReadsAsAnArrayDoes(t *testing.T) {
	scripts := map[string]*Script{
		"array":  NewOnceScript(`return remember({'ok', -12, '#1:', '', '2:ab'})`),
		"packed": NewOnceScript(`return remember('2:ok#-12:3:#1:0:4:2:ab')`),
	}
	onEveryStore(t, func(t *testing.T, s *Store) {
		for first, repeat := range map[string]string{"array": "packed", "packed": "array"} {
			call := once(RequestID(first), "a", "")
			for _, name := range []string{first, repeat} {
				call.Script = scripts[name]
				reply := run(t, s, call)
				require.Equal(t, []any{"ok", 4, int64(-12), []string{"#1:", "", "2:ab"}},
					[]any{reply.Status, reply.Len(), reply.Int(0), reply.Texts(1)})
			}
		}
		require.EqualValues(t, 2, s.Stats().Replays)
	})
}

func TestReceiptEndsWithTheReplayWindow(t *testing.T) {
	t.Parallel()
	s, _, _ := proxied(t, Config{ReplayWindow: 100 * time.Millisecond})
	rig.Eventually(t, "the repeat to count", func() bool { return run(t, s, once("id", "a", "")).Int(0) == 2 })
}

func TestLostReplyIsResentOpenly(t *testing.T) {
	t.Parallel()
	s, _, proxy := proxied(t, Config{})
	require.False(t, run(t, s, on(countScript, "plain")).Resent)

	// Had the library resent by itself, nothing would say that the script ran twice.
	proxy.DropReply("plain")
	reply := run(t, s, on(countScript, "plain"))
	require.True(t, reply.Resent)
	require.EqualValues(t, 3, reply.Int(0))

	trap := proxy.DropReply("guarded")
	require.EqualValues(t, 1, run(t, s, once("id", "guarded", "")).Int(0))
	trap.Wait()
	require.Equal(t, "1", run(t, s, on(readScript, "guarded")).Text(0))
}

func TestFlushedScriptRunsOnce(t *testing.T) {
	onEveryBuild(t, func(t *testing.T, build rig.RedisOptions) {
		node := rig.StartRedis(t, build)
		s := open(t, Config{URL: node.URL()})
		for want := range int64(3) {
			reply := run(t, s, on(countScript, "a"))
			require.Equal(t, want+1, reply.Int(0))
			require.False(t, reply.Resent)
			do(t, node, "SCRIPT", "FLUSH")
		}
		require.Zero(t, s.Stats().Failures)
	})
}

func TestFullMemoryRefusesOnlyNewState(t *testing.T) {
	onEveryBuild(t, func(t *testing.T, build rig.RedisOptions) {
		node := rig.StartRedis(t, build)
		s := open(t, Config{URL: node.URL()})
		run(t, s, on(countScript, "old"))
		do(t, node, "CONFIG", "SET", "maxmemory", 1)

		require.ErrorIs(t, fails(t, s, on(countScript, "new")), ErrFull)
		tidy := NewScript(`need_room(KEYS[1]) redis.call('DEL', KEYS[1]) return {'ok'}`)
		require.ErrorIs(t, fails(t, s, on(tidy, "old")), ErrFull)
		keep := NewScript(`keep_working(KEYS[1]) return {'ok', redis.call('INCR', KEYS[1])}`)
		require.EqualValues(t, 2, run(t, s, on(keep, "old")).Int(0))
		require.NoError(t, s.Check(t.Context()))
	})
}

func TestMemoryChecksChangeNothing(t *testing.T) {
	onEveryStore(t, func(t *testing.T, s *Store) {
		check := NewScript(`need_room(KEYS[1]) keep_working(KEYS[1])
			return {'ok', redis.call('GET', KEYS[1]) or 'none', redis.call('PTTL', KEYS[1])}`)
		require.Equal(t, "none", run(t, s, on(check, "absent")).Text(0))

		run(t, s, on(countScript, "lasting"))
		reply := run(t, s, on(check, "lasting"))
		require.Equal(t, []any{"1", int64(-1)}, reply.fields)

		run(t, s, on(NewScript(`redis.call('SET', KEYS[1], 'x', 'EX', 3600) return {'ok'}`), "expiring"))
		reply = run(t, s, on(check, "expiring"))
		require.Equal(t, "x", reply.Text(0))
		require.Greater(t, reply.Duration(1), 50*time.Minute)
	})
}

func TestFaultyScriptIsNeitherResentNorUnavailable(t *testing.T) {
	onEveryStore(t, func(t *testing.T, s *Store) {
		err := fails(t, s, on(NewScript(`redis.call('INCR', KEYS[1]) error('broken')`), "a"))
		require.NotErrorIs(t, err, ErrUnavailable)
		require.Equal(t, "1", run(t, s, on(readScript, "a")).Text(0))
	})
}

// stall holds up a pipeline until release is called. It returns once that is late, so that later calls queue.
func stall(t *testing.T, s *Store, proxy *rig.Proxy) (release func()) {
	t.Helper()
	trap := proxy.HoldReply("stalled")
	result := start(t.Context(), s, on(countScript, "stalled"))
	trap.Wait()
	rig.Eventually(t, "the pipeline to be late", func() bool {
		s.single.mu.Lock()
		defer s.single.mu.Unlock()
		return len(s.single.flying) > 0 && s.single.flying[0].late
	})
	return func() {
		trap.Release()
		require.NoError(t, <-result)
	}
}

func awaitQueue(t *testing.T, n *node, length int) {
	t.Helper()
	rig.Eventually(t, fmt.Sprint(length, " calls to queue"), func() bool {
		n.mu.Lock()
		defer n.mu.Unlock()
		return len(n.queue) == length
	})
}

// pipelines runs calls that all queue behind one pipeline, and counts the further ones by their guards.
func pipelines(t *testing.T, s *Store, node *rig.Redis, proxy *rig.Proxy, calls int, call Call) (count int) {
	t.Helper()
	run(t, s, call)
	release := stall(t, s, proxy)
	do(t, node, "CONFIG", "RESETSTAT")
	var results []<-chan error
	for range calls {
		results = append(results, start(t.Context(), s, call))
	}
	awaitQueue(t, s.single, calls)
	release()
	for _, result := range results {
		require.NoError(t, <-result)
	}
	stats := node.Client.InfoMap(t.Context(), "commandstats").Item("Commandstats", "cmdstat_pexpireat")
	_, err := fmt.Sscanf(stats, "calls=%d", &count)
	require.NoError(t, err)
	return count
}

func TestConcurrentCallsShareAPipeline(t *testing.T) {
	t.Parallel()
	s, node, proxy := proxied(t, Config{})
	require.Equal(t, 2, pipelines(t, s, node, proxy, maxPipelineJobs+1, on(countScript, "a")))
}

func TestLargeCallsAndRepliesCutAPipeline(t *testing.T) {
	t.Parallel()
	s, node, proxy := proxied(t, Config{})
	large := make([]byte, maxPipelineBytes/4)
	require.Equal(t, 3, pipelines(t, s, node, proxy, 12, on(countScript, "a", large)))

	do(t, node, "SET", keyOf("large"), large)
	require.Equal(t, 3, pipelines(t, s, node, proxy, 12, on(NewScript(`return {'large', redis.call('GET', KEYS[1])}`), "large")))
}

func TestCancelledCallIsNeverSent(t *testing.T) {
	t.Parallel()
	s, _, proxy := proxied(t, Config{})
	run(t, s, on(countScript, "a"))
	release := stall(t, s, proxy)
	ctx, cancel := context.WithCancel(t.Context())
	result := start(ctx, s, on(countScript, "a"))
	awaitQueue(t, s.single, 1)
	cancel()
	require.ErrorIs(t, <-result, context.Canceled)
	release()
	require.Equal(t, "1", run(t, s, on(readScript, "a")).Text(0))
}

func TestCallThatIsInFlightEndsWithItsContext(t *testing.T) {
	t.Parallel()
	s, _, proxy := proxied(t, Config{})
	run(t, s, on(countScript, "held"))
	trap := proxy.HoldReply("held")
	ctx, cancel := context.WithCancel(t.Context())
	result := start(ctx, s, on(countScript, "held"))
	trap.Wait()
	cancel()
	require.ErrorIs(t, <-result, context.Canceled)

	next := start(t.Context(), s, on(countScript, "other"))
	trap.Release()
	require.NoError(t, <-next)
	require.EqualValues(t, 2, run(t, s, on(countScript, "other")).Int(0), "the late reply must reach no other call")
}

func TestOverloadSparesEssentialCalls(t *testing.T) {
	t.Parallel()
	s, _, proxy := proxied(t, Config{MaxInFlight: 1})
	release := stall(t, s, proxy)
	call := on(countScript, "a")
	require.ErrorIs(t, fails(t, s, call), ErrOverloaded)
	call.Essential = true
	result := start(t.Context(), s, call)
	awaitQueue(t, s.single, 1)
	release()
	require.NoError(t, <-result)
	require.EqualValues(t, 2, run(t, s, on(countScript, "a")).Int(0))
}

func TestOutageIsUnavailableAndPasses(t *testing.T) {
	t.Parallel()
	node := rig.StartRedis(t, rig.RedisOptions{})
	s := open(t, Config{URL: node.URL(), Timeout: DefaultTimeout})

	node.Pause()
	require.EqualError(t, fails(t, s, on(countScript, "a")), "the store is unavailable: Redis did not answer in time")
	node.Kill()
	err := fails(t, s, on(countScript, "a"))
	require.EqualError(t, err, "the store is unavailable: Redis cannot be reached")
	require.Contains(t, Detail(err), node.Addr)
	require.ErrorIs(t, s.Check(t.Context()), ErrUnavailable)

	node.Restart()
	runEventually(t, s, on(countScript, "a"))
}

func TestCloseEndsCallsInFlight(t *testing.T) {
	t.Parallel()
	s, _, proxy := proxied(t, Config{Timeout: time.Hour})
	trap := proxy.HoldReply("held")
	result := start(t.Context(), s, on(countScript, "held"))
	trap.Wait()
	s.Close()
	require.ErrorIs(t, <-result, ErrDraining)
	require.ErrorIs(t, fails(t, s, on(countScript, "a")), ErrDraining)
}

func TestRefusalsByRedisAreExplained(t *testing.T) {
	onEveryBuild(t, func(t *testing.T, build rig.RedisOptions) {
		build.User, build.Password = "tenure", "secret"
		node := rig.StartRedis(t, build)
		s := open(t, Config{URL: node.URL()})
		refused := func(meaning string) {
			t.Helper()
			require.EqualError(t, fails(t, s, on(countScript, "a")), "the store is unavailable: "+meaning)
		}
		do(t, node, "CONFIG", "SET", "min-replicas-to-write", 1)
		refused("Redis has fewer replicas than its min-replicas-to-write")
		do(t, node, "CONFIG", "SET", "min-replicas-to-write", 0)

		do(t, node, "ACL", "SETUSER", "tenure", "-incr") // Met inside the script.
		refused("the Redis user lacks a permission")
		do(t, node, "ACL", "SETUSER", "tenure", "+incr", "-evalsha")
		refused("the Redis user lacks a permission")

		do(t, node, "ACL", "SETUSER", "tenure", "off")
		do(t, node, "CLIENT", "KILL", "USER", "tenure")
		refused("Redis refused the user name or password")
	})
}
