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

func mode(acks engine.Acks) Settings { return Settings{Policy: engine.Policy{Acks: acks}} }

func fixed(replicas int) Settings {
	return Settings{Policy: engine.Policy{Acks: engine.AcksFixed, MinReplicas: &replicas}}
}

var auto, none = mode(engine.AcksAuto), mode(engine.AcksNone)

func TestEvictionIsRefusedWhereverItShows(t *testing.T) {
	onEveryBuild(t, func(t *testing.T, build rig.RedisOptions) {
		build.User, build.Password, build.Args = "tenure", "secret", []string{"--maxmemory-policy", "volatile-lru"}
		node := rig.StartRedis(t, build)
		_, err := vet(t, node.URL(), Settings{Policy: auto.Policy, AllowEviction: true})
		require.NoError(t, err)
		for _, denied := range []string{"-config", "-info", "-ping"} {
			tell(t, node, "ACL", "SETUSER", "tenure", "+@all", denied)
			_, err := vet(t, node.URL(), none)
			require.ErrorContains(t, err, "volatile-lru", denied)
			require.ErrorContains(t, err, "--allow-eviction", denied)
		}
	})
}

func TestReplicasBehindASingleAddressDemandAChoice(t *testing.T) {
	onEveryBuild(t, func(t *testing.T, build rig.RedisOptions) {
		url := rig.StartPair(t, build).Primary.URL()
		_, err := vet(t, url, auto)
		require.ErrorContains(t, err, "nobody can say which is the primary")
		require.ErrorContains(t, err, "--min-replicas 1")
		_, err = vet(t, url, mode(engine.AcksInSync))
		require.ErrorContains(t, err, "nobody to ask")
		for _, choice := range []Settings{fixed(0), fixed(1), none, mode(engine.AcksStore), {Policy: engine.Policy{Acks: engine.AcksAuto, MinReplicas: new(1)}}} {
			_, err := vet(t, url, choice)
			require.NoError(t, err, choice)
		}
	})
}

func TestWhatCannotBeReadIsRefusedByDefaultAndOtherwiseLogged(t *testing.T) {
	onEveryBuild(t, func(t *testing.T, build rig.RedisOptions) {
		build.User, build.Password, build.Rules = "tenure", "secret", "~* &* +@all -config"
		node := rig.StartRedis(t, build)
		_, err := vet(t, node.URL(), auto)
		require.ErrorContains(t, err, "+config|get")
		require.ErrorContains(t, err, "--acks store")

		tell(t, node, "ACL", "SETUSER", "tenure", "-info")
		_, err = vet(t, node.URL(), auto)
		require.ErrorContains(t, err, "denies INFO")
		log, err := vet(t, node.URL(), mode(engine.AcksStore))
		require.NoError(t, err)
		require.Contains(t, log, "would not tell its maxmemory-policy")
	})
}

func TestMissingReplicasDoNotStopTheStart(t *testing.T) {
	t.Parallel()
	log, err := vet(t, rig.StartRedis(t, rig.RedisOptions{}).URL(), fixed(1))
	require.NoError(t, err)
	require.Contains(t, log, "0 of the 1 required")

	_, err = vet(t, "", fixed(1))
	require.ErrorContains(t, err, "the embedded store has no replicas")
}

func TestOldRedisIsRefused(t *testing.T) {
	refusals := func(version string) []Finding {
		primary := member{version: version, servesCalls: true}
		return check(survey{shards: []shard{{primary: primary}}}, none).findings.between(refusal, danger)
	}
	require.ErrorContains(t, refusals("6.2.14")[0], "needs 7.0 or later")
	require.Empty(t, refusals("7.0.0"))
	require.Empty(t, refusals("10.0.0"))
}

func TestClusterNodeNeedsAClusterURL(t *testing.T) {
	t.Parallel()
	for _, node := range rig.StartCluster(t, rig.ClusterOptions{Primaries: 2}).Nodes {
		_, err := vet(t, node.URL(), auto)
		require.ErrorContains(t, err, "Begin the URL with redis+cluster://")
	}
}

// vet returns what Vet logged, and its verdict.
func vet(t *testing.T, url string, settings Settings) (string, error) {
	e, err := engine.New(engine.Config{URL: url, Policy: settings.Policy, Timeout: 10 * time.Second})
	require.NoError(t, err)
	defer e.Close()
	var log strings.Builder
	err = NewMonitor(e, settings, slog.New(slog.NewTextHandler(&log, nil))).Vet(t.Context())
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
