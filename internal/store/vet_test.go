package store

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/tests/rig"
)

func TestEvictionIsRefusedWhereverItShows(t *testing.T) {
	onEveryBuild(t, func(t *testing.T, build rig.RedisOptions) {
		build.User, build.Password, build.Args = "tenure", "secret", []string{"--maxmemory-policy", "volatile-lru"}
		node := rig.StartRedis(t, build)
		open(t, Config{URL: node.URL(), AllowEviction: true})
		for _, denied := range []string{"-config", "-info", "-ping"} {
			do(t, node, "ACL", "SETUSER", "tenure", "+@all", denied)
			_, err := tryOpen(t, Config{URL: node.URL()})
			require.ErrorContains(t, err, "volatile-lru", denied)
			require.ErrorContains(t, err, "--allow-eviction", denied)
		}
	})
}

func TestReplicasDemandAChoiceWhereverTheyShow(t *testing.T) {
	onEveryBuild(t, func(t *testing.T, build rig.RedisOptions) {
		build.User, build.Password = "tenure", "secret"
		primary := rig.StartPair(t, build).Primary
		for _, denied := range []string{"-role", "-info"} {
			do(t, primary, "ACL", "SETUSER", "tenure", "+@all", denied)
			_, err := tryOpen(t, Config{URL: primary.URL()})
			require.ErrorIs(t, err, ErrChooseReplicas, denied)
		}

		do(t, primary, "ACL", "SETUSER", "tenure", "-role", "-config")
		var log logBook
		open(t, Config{URL: primary.URL(), Logger: log.logger()})
		require.Contains(t, log.String(), "cannot tell whether Redis has replicas")
		require.Contains(t, log.String(), "cannot read maxmemory-policy")
	})
}

func TestMissingReplicasDoNotStopTheStart(t *testing.T) {
	t.Parallel()
	var log logBook
	open(t, Config{URL: rig.StartRedis(t, rig.RedisOptions{}).URL(), MinReplicas: new(1), Timeout: DefaultTimeout, Logger: log.logger()})
	require.Contains(t, log.String(), "0 of the 1 required")

	_, err := tryOpen(t, Config{MinReplicas: new(1)})
	require.ErrorContains(t, err, "the embedded store has no replicas")
}

func TestOldRedisIsRefused(t *testing.T) {
	t.Parallel()
	judge := func(version string) error {
		return new(Store).judge(map[string]string{"redis_version": version}, slog.New(slog.DiscardHandler))
	}
	require.ErrorContains(t, judge("6.2.14"), "needs 7.0 or later")
	require.NoError(t, judge("7.0.0"))
	require.NoError(t, judge("10.0.0"))
}
