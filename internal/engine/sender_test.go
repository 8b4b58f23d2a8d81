package engine

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/tests/rig"
)

func TestCrowdedNodeOpensASpare(t *testing.T) {
	t.Parallel()
	e, _, proxy := proxied(t, Config{})
	require.Equal(t, 1, crowd(t, e, proxy))
}

func TestOpenConnectionServesWhenNoOtherCanBeMade(t *testing.T) {
	t.Parallel()
	node := rig.StartRedis(t, rig.RedisOptions{User: "tenure", Password: "old"})
	proxy := rig.StartProxy(t, node.Addr)
	e := open(t, Config{URL: node.URLVia(proxy.Addr)})
	tell(t, node, "ACL", "SETUSER", "tenure", "resetpass", ">new")
	require.Zero(t, crowd(t, e, proxy))
}

func TestSpareThatCannotLogInAgainLeavesTheOpenConnection(t *testing.T) {
	t.Parallel()
	node := rig.StartRedis(t, rig.RedisOptions{User: "tenure", Password: "old"})
	proxy := rig.StartProxy(t, node.Addr)
	e := open(t, Config{URL: node.URLVia(proxy.Addr)})
	require.Equal(t, 1, crowd(t, e, proxy))
	tell(t, node, "ACL", "SETUSER", "tenure", "resetpass", ">new")

	trap := proxy.HoldReply("held")
	held := start(t.Context(), e, on(countScript, "held"))
	trap.Wait()
	awaitLane(t, e, "the spare to lose its socket", func(l *lane) bool {
		spare := l.first(idle)
		return spare != nil && spare.conn.(*socketConn).socket.Close() == nil
	})
	for range extraJobs {
		start(t.Context(), e, on(countScript, "a"))
	}
	awaitLane(t, e, "the spare to be refused", func(l *lane) bool { return !l.noSparesUntil.IsZero() })
	trap.Release()
	require.NoError(t, <-held)
	run(t, e, on(readScript, "a"))
}

func TestSparesToAFormerPrimaryGoWithTheFirstConnection(t *testing.T) {
	ends := map[string]func(*rig.Pair){
		"frozen":           func(old *rig.Pair) { old.Primary.Pause() },
		"without replicas": func(old *rig.Pair) { old.Replica.Kill() },
	}
	for name, end := range ends {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			old, successor := rig.StartPair(t, rig.RedisOptions{}), rig.StartPair(t, rig.RedisOptions{})
			endpoint := rig.StartProxy(t, old.Primary.Addr)
			e := open(t, Config{URL: old.Primary.URLVia(endpoint.Addr), Policy: oneReplica, Timeout: 10 * time.Second})
			run(t, e, on(readScript, "a"))
			require.Equal(t, 1, crowd(t, e, endpoint))
			end(old)
			endpoint.SetTarget(successor.Primary.Addr)
			ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
			defer cancel()
			require.NoError(t, <-start(ctx, e, on(readScript, "a")))
			require.EqualValues(t, 1, e.Status().Failures)
		})
	}
}

// crowd makes a lane want a spare connection. It returns how many it got, once all the calls have succeeded.
func crowd(t *testing.T, e *Engine, proxy *rig.Proxy) (spares int) {
	t.Helper()
	release := stall(t, e, proxy)
	var results []<-chan error
	for range extraJobs {
		results = append(results, start(t.Context(), e, on(countScript, "a")))
	}
	awaitLane(t, e, "a spare to be tried", func(l *lane) bool {
		if l.first(idle) != nil {
			spares++
		}
		return spares > 0 || !l.noSparesUntil.IsZero()
	})
	release()
	for _, result := range results {
		require.NoError(t, <-result)
	}
	require.Zero(t, e.Status().Failures)
	return spares
}

func TestConnectionThatRedisClosedWhileIdleCostsNoFailure(t *testing.T) {
	t.Parallel()
	node := rig.StartRedis(t, rig.RedisOptions{Unix: true}) // On a Unix socket the close is seen at once.
	e := open(t, Config{URL: node.URL()})
	tell(t, node, "CLIENT", "KILL", "TYPE", "normal")
	require.False(t, run(t, e, on(countScript, "a")).Resent)
	require.Zero(t, e.Status().Failures)
}
