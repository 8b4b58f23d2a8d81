package suite

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/tests/rig"
)

// backend is a store to test on.
type backend struct {
	name string
	// start starts it, and returns the flags that name it. It is nil for the embedded store.
	start func(t *testing.T) []string
}

// backends gives the groups a long DownAfter: no case here wants a failover, however busy the machine is.
func backends(t *testing.T) []backend {
	all := []backend{{name: "embedded"}}
	for _, build := range rig.Builds(t) {
		all = append(all, backend{build.Name, func(t *testing.T) []string {
			return []string{"--redis", rig.StartRedis(t, rig.RedisOptions{Binary: build.Binary}).URL()}
		}})
	}
	return append(all,
		backend{"cluster-1", func(t *testing.T) []string {
			return []string{"--redis", rig.StartCluster(t, rig.ClusterOptions{Primaries: 1}).URL()}
		}},
		backend{"cluster-3", func(t *testing.T) []string {
			cluster := rig.StartCluster(t, rig.ClusterOptions{Replicas: 1, DownAfter: rig.Patience / 3})
			return []string{"--redis", cluster.URL(), "--min-replicas", "1"}
		}},
		backend{"sentinel", func(t *testing.T) []string {
			group := rig.StartSentinel(t, rig.SentinelOptions{DownAfter: rig.Patience / 3})
			return []string{"--redis", group.URL(), "--min-replicas", "2"}
		}})
}

func chosenBackends(t *testing.T) []backend {
	t.Helper()
	all := backends(t)
	list := os.Getenv("TENURE_TEST_BACKENDS")
	if list == "" {
		return all
	}
	byName := map[string]backend{}
	for _, b := range all {
		byName[b.name] = b
	}
	var chosen []backend
	for name := range strings.SplitSeq(list, ",") {
		require.Contains(t, slices.Sorted(maps.Keys(byName)), name, "TENURE_TEST_BACKENDS names an unknown back end")
		chosen = append(chosen, byName[name])
	}
	return chosen
}

func (b backend) startServers(t *testing.T) (addrs []string) {
	t.Helper()
	// The stubs never retry, so a starved store must not look like a dead one.
	flags := []string{"--redis-timeout", "20s"}
	if b.start == nil {
		return []string{rig.StartServer(t, flags...).Addr}
	}
	flags = append(flags, b.start(t)...)
	return []string{rig.StartServer(t, flags...).Addr, rig.StartServer(t, flags...).Addr}
}
