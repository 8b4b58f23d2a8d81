package serve_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

const (
	serving    = healthv1.HealthCheckResponse_SERVING
	notServing = healthv1.HealthCheckResponse_NOT_SERVING
)

func watchHealth(t *testing.T, s *rig.Server, service string) healthv1.Health_WatchClient {
	t.Helper()
	watch, err := healthv1.NewHealthClient(suite.Dial(t, s.Addr, "").Conn).Watch(suite.Context(t), &healthv1.HealthCheckRequest{Service: service})
	require.NoError(t, err)
	awaitStatus(t, watch, serving)
	return watch
}

func awaitStatus(t *testing.T, watch healthv1.Health_WatchClient, want healthv1.HealthCheckResponse_ServingStatus) {
	t.Helper()
	for {
		response, err := watch.Recv()
		require.NoError(t, err)
		if response.GetStatus() == want {
			return
		}
	}
}

func TestHealthFollowsRedisAndLivenessDoesNot(t *testing.T) {
	t.Parallel()
	redis := rig.StartRedis(t, rig.RedisOptions{})
	// Only this time-out reveals a paused Redis.
	s := suite.StartServer(t, "--redis", redis.URL(), "--redis-timeout=5s")
	whole, locks := watchHealth(t, s, ""), watchHealth(t, s, "tenure.v1.LockService")

	for _, outage := range []struct{ begin, end func() }{{redis.Kill, redis.Restart}, {redis.Pause, redis.Resume}} {
		outage.begin()
		awaitStatus(t, whole, notServing)
		awaitStatus(t, locks, notServing)
		code, body := admin(t, s, "/readyz")
		require.Equal(t, http.StatusServiceUnavailable, code)
		require.Contains(t, body, "Redis")
		require.NotContains(t, body, redis.Addr)
		code, _ = admin(t, s, "/livez")
		require.Equal(t, http.StatusOK, code)
		awaitMetric(t, s, "tenure_ready", 0)
		require.Positive(t, metrics(t, s)["tenure_redis_errors_total"])

		outage.end()
		awaitStatus(t, whole, serving)
		awaitStatus(t, locks, serving)
		rig.Eventually(t, "readiness", func() bool {
			code, _ := admin(t, s, "/readyz")
			return code == http.StatusOK
		})
		awaitMetric(t, s, "tenure_ready", 1)
	}
	require.Contains(t, s.WaitLine("Redis is not usable"), redis.Addr)
	s.WaitLine("Redis is usable again")
}
