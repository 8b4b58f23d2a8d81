package store

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/tests/rig"
)

// crowd makes a node want a spare, and returns its spares once it has tried and all the calls have succeeded.
func crowd(t *testing.T, s *Store, proxy *rig.Proxy) (after spares) {
	t.Helper()
	release := stall(t, s, proxy)
	var results []<-chan error
	for range minExtraPipeline {
		results = append(results, start(t.Context(), s, on(countScript, "a")))
	}
	rig.Eventually(t, "a spare to be tried", func() bool {
		s.single.mu.Lock()
		defer s.single.mu.Unlock()
		after = s.single.spares
		return after.count > 0 || !after.notBefore.IsZero()
	})
	release()
	for _, result := range results {
		require.NoError(t, <-result)
	}
	require.Zero(t, s.Stats().Failures)
	return after
}

func TestCrowdedNodeOpensASpare(t *testing.T) {
	t.Parallel()
	s, _, proxy := proxied(t, Config{})
	require.Equal(t, 1, crowd(t, s, proxy).count)
}

func TestOpenConnectionServesWhenNoOtherCanBeMade(t *testing.T) {
	t.Parallel()
	node := rig.StartRedis(t, rig.RedisOptions{User: "tenure", Password: "old"})
	proxy := rig.StartProxy(t, node.Addr)
	s := open(t, Config{URL: node.URLVia(proxy.Addr)})
	do(t, node, "ACL", "SETUSER", "tenure", "resetpass", ">new")
	require.Zero(t, crowd(t, s, proxy).count)
}

// openSpares leaves so many idle connections in the pool, as the bridge can, that trying each in turn would outlast
// rig.Patience.
func openSpares(t *testing.T, s *Store) {
	for range 10*rig.Patience/s.config.Timeout + 10 {
		conn := s.single.client.Conn()
		defer func() { require.NoError(t, conn.Close()) }()
		require.NoError(t, conn.Ping(t.Context()).Err())
	}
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
			s := open(t, Config{URL: old.Primary.URLVia(endpoint.Addr), MinReplicas: new(1), Timeout: 5 * time.Second})
			run(t, s, on(readScript, "a"))
			openSpares(t, s)
			end(old)
			endpoint.SetTarget(successor.Primary.Addr)
			ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
			defer cancel()
			require.NoError(t, <-start(ctx, s, on(readScript, "a")))
			require.EqualValues(t, 1, s.Stats().Failures)
		})
	}
}
