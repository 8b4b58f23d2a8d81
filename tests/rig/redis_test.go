package rig_test

import (
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/tests/rig"
)

func onEachBuild(t *testing.T, test func(*testing.T, rig.RedisOptions)) {
	t.Parallel()
	for _, build := range rig.Builds(t) {
		t.Run(build.Name, func(t *testing.T) {
			t.Parallel()
			test(t, rig.RedisOptions{Binary: build.Binary})
		})
	}
}

// dial returns a client that never resends, so that each fault shows.
func dial(t *testing.T, url string, change ...func(*redis.Options)) *redis.Client {
	t.Helper()
	opts, err := redis.ParseURL(url)
	require.NoError(t, err)
	opts.MaxRetries, opts.ReadTimeout, opts.ContextTimeoutEnabled = -1, rig.Patience, true
	for _, f := range change {
		f(opts)
	}
	client := redis.NewClient(opts)
	t.Cleanup(func() { _ = client.Close() })
	require.NoError(t, client.Ping(t.Context()).Err())
	return client
}

func TestOnlyADurableRedisRemembersAfterRestart(t *testing.T) {
	onEachBuild(t, func(t *testing.T, opts rig.RedisOptions) {
		for durable, want := range map[bool]int64{false: 0, true: 1} {
			opts.Volatile = !durable
			r := rig.StartRedis(t, opts)
			require.NoError(t, r.Client.Set(t.Context(), "k", "v", 0).Err())
			r.Restart()
			got, err := r.Client.Exists(t.Context(), "k").Result()
			require.NoError(t, err)
			require.Equal(t, want, got)
		}
	})
}

func TestURLCarriesTransportAndCredentials(t *testing.T) {
	onEachBuild(t, func(t *testing.T, opts rig.RedisOptions) {
		opts.Password, opts.Unix = `p@ss "word"/`, true
		client := dial(t, rig.StartRedis(t, opts).URL())
		require.Equal(t, "unix", client.Options().Network)

		ca := rig.NewCA(t)
		opts.Unix, opts.TLS, opts.Args = false, ca, []string{"--tls-auth-clients", "yes"}
		opts.User, opts.Rules = "app", "~* +@all -config"
		r := rig.StartRedis(t, opts)
		client = dial(t, r.URL(), func(o *redis.Options) { o.TLSConfig = ca.ClientConfig(ca.Client("app")) })
		require.ErrorContains(t, client.ConfigGet(t.Context(), "port").Err(), "NOPERM")
		require.NoError(t, r.Client.ConfigGet(t.Context(), "port").Err())
	})
}
