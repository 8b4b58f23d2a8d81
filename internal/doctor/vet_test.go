package doctor

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/internal/engine"
	"github.com/tenure-dev/tenure/tests/rig"
)

func TestEvictionIsRefusedWhereverItShows(t *testing.T) {
	onEveryBuild(t, func(t *testing.T, build rig.RedisOptions) {
		build.User, build.Password, build.Args = "tenure", "secret", []string{"--maxmemory-policy", "volatile-lru"}
		node := rig.StartRedis(t, build)
		_, err := vet(t, node.URL(), Settings{AllowEviction: true})
		require.NoError(t, err)
		for _, denied := range []string{"-config", "-info", "-ping"} {
			tell(t, node, "ACL", "SETUSER", "tenure", "+@all", denied)
			_, err := vet(t, node.URL(), Settings{})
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
			tell(t, primary, "ACL", "SETUSER", "tenure", "+@all", denied)
			_, err := vet(t, primary.URL(), Settings{})
			require.ErrorIs(t, err, ErrChooseReplicas, denied)
		}

		tell(t, primary, "ACL", "SETUSER", "tenure", "-role", "-config")
		log, err := vet(t, primary.URL(), Settings{})
		require.NoError(t, err)
		require.Contains(t, log, "cannot tell whether Redis has replicas")
		require.Contains(t, log, "cannot read maxmemory-policy")
	})
}

func TestSentinelURLDemandsAChoice(t *testing.T) {
	_, err := vet(t, "redis+sentinel://"+rig.FreeAddr(t)+"?master_name=a", Settings{})
	require.ErrorIs(t, err, ErrChooseReplicas)
}

func TestMissingReplicasDoNotStopTheStart(t *testing.T) {
	t.Parallel()
	log, err := vet(t, rig.StartRedis(t, rig.RedisOptions{}).URL(), Settings{MinReplicas: new(1)})
	require.NoError(t, err)
	require.Contains(t, log, "0 of the 1 required")

	_, err = vet(t, "", Settings{MinReplicas: new(1)})
	require.ErrorContains(t, err, "the embedded store has no replicas")
}

func TestOldRedisIsRefused(t *testing.T) {
	judge := func(version string) error {
		return vetPrimary(member{version: version}, engine.Standalone, Settings{}, slog.New(slog.DiscardHandler))
	}
	require.ErrorContains(t, judge("6.2.14"), "needs 7.0 or later")
	require.NoError(t, judge("7.0.0"))
	require.NoError(t, judge("10.0.0"))
}

func TestClusterNodeNeedsAClusterURL(t *testing.T) {
	t.Parallel()
	for _, node := range rig.StartCluster(t, rig.ClusterOptions{Primaries: 2}).Nodes {
		_, err := vet(t, node.URL(), Settings{})
		require.ErrorContains(t, err, "begin its URL with redis+cluster://")
	}
}

// vet returns what Vet logged, and its verdict.
func vet(t *testing.T, url string, settings Settings) (string, error) {
	e, err := engine.New(engine.Config{URL: url, MinReplicas: settings.minReplicas(), Timeout: 10 * time.Second})
	require.NoError(t, err)
	defer e.Close()
	var log strings.Builder
	err = Vet(t.Context(), e, settings, slog.New(slog.NewTextHandler(&log, nil)))
	return log.String(), err
}

func tell(t *testing.T, node *rig.Redis, command ...any) {
	t.Helper()
	require.NoError(t, node.Client.Do(t.Context(), command...).Err())
}

func onEveryBuild(t *testing.T, test func(*testing.T, rig.RedisOptions)) {
	t.Parallel()
	for _, build := range rig.Builds(t) {
		t.Run(build.Name, func(t *testing.T) {
			t.Parallel()
			test(t, rig.RedisOptions{Binary: build.Binary})
		})
	}
}
