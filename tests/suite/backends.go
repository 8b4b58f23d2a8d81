package suite

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/tests/rig"
)

// backend is a store to test on.
type backend struct {
	name string
	// start starts it, and returns the flags that name it, and its primaries. It is nil for the embedded store.
	start func(t *testing.T) ([]string, []*rig.Redis)
	// spare says that it runs only when it is named, since another back end has its build of Redis.
	spare bool
}

// backends deals the builds out among the topologies, so that every case meets each build and each topology without
// the cost of each pair. tests/topology has the pairs, for what depends on both.
//
// It gives the groups a long DownAfter: no case here wants a failover, however busy the machine is.
func backends(t *testing.T) []backend {
	builds := rig.Builds(t)
	node := func(i int) rig.RedisOptions { return rig.RedisOptions{Binary: builds[i%len(builds)].Binary} }
	all := []backend{
		{name: "embedded"},
		{name: "cluster-3", start: func(t *testing.T) ([]string, []*rig.Redis) {
			cluster := rig.StartCluster(t, rig.ClusterOptions{Node: node(0), Replicas: 1, DownAfter: rig.Patience / 3})
			return []string{"--redis", cluster.URL(), "--min-replicas", "1"}, cluster.Primaries()
		}},
		{name: "sentinel", start: func(t *testing.T) ([]string, []*rig.Redis) {
			group := rig.StartSentinel(t, rig.SentinelOptions{Node: node(1), DownAfter: rig.Patience / 3})
			return []string{"--redis", group.URL(), "--min-replicas", "2"}, []*rig.Redis{group.Primary()}
		}},
		{name: "cluster-1", start: func(t *testing.T) ([]string, []*rig.Redis) {
			cluster := rig.StartCluster(t, rig.ClusterOptions{Node: node(2), Primaries: 1})
			return []string{"--redis", cluster.URL()}, cluster.Primaries()
		}},
	}
	for i, build := range builds {
		all = append(all, backend{name: build.Name, spare: i == 1 || i == 2, start: func(t *testing.T) ([]string, []*rig.Redis) {
			redis := rig.StartRedis(t, node(i))
			return []string{"--redis", redis.URL()}, []*rig.Redis{redis}
		}})
	}
	return all
}

func chosenBackends(t *testing.T) []backend {
	t.Helper()
	all := backends(t)
	list := os.Getenv("TENURE_TEST_BACKENDS")
	if list == "" {
		return slices.DeleteFunc(all, func(b backend) bool { return b.spare })
	}
	byName := map[string]backend{}
	for _, b := range all {
		byName[b.name] = b
	}
	// "standalone" is the first build alone, whichever that is.
	byName["standalone"] = byName[rig.Builds(t)[0].Name]
	var chosen []backend
	for name := range strings.SplitSeq(list, ",") {
		require.Contains(t, slices.Sorted(maps.Keys(byName)), name, "TENURE_TEST_BACKENDS names an unknown back end")
		chosen = append(chosen, byName[name])
	}
	return chosen
}

// startServers returns once the servers listen for wake-ups, since one that is published earlier is lost.
func (b backend) startServers(t *testing.T, binary string) (addrs []string) {
	t.Helper()
	if b.start == nil {
		return []string{StartServerWith(t, rig.ServerOptions{Binary: binary}).Addr}
	}
	flags, primaries := b.start(t)
	for range 2 {
		addrs = append(addrs, StartServerWith(t, rig.ServerOptions{Binary: binary, Args: flags}).Addr)
	}
	for _, primary := range primaries {
		rig.Eventually(t, "both servers to subscribe", func() bool {
			return primary.Client.PubSubNumSub(t.Context(), store.WakeChannel).Val()[store.WakeChannel] == 2
		})
	}
	return addrs
}
