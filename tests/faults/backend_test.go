package faults

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tenure-dev/tenure/tests/rig"
)

// backend is the Redis of a configuration. Which fields are set depends on its topology.
type backend struct {
	url       string
	primaries func() []*rig.Redis

	// One node is reached through a proxy. A group cannot be, because it tells its clients where its nodes are.
	node  *rig.Redis
	proxy *rig.Proxy

	group    group
	sentinel *rig.Sentinel
	cluster  *rig.Cluster
	// nodes are a group's data nodes.
	nodes []*rig.Redis
}

// group is a Sentinel group or a Cluster. A key picks the shard.
type group interface {
	Primary(key string) *rig.Redis
	Replicas(primary *rig.Redis) []*rig.Redis
	Failover(key string) *rig.Redis
	HandOver(key string) *rig.Redis
	CutOff(*rig.Redis)
	Heal(*rig.Redis)
	WaitWhole()
}

// oneShard is a Sentinel group as a group.
type oneShard struct{ *rig.Sentinel }

func (s oneShard) Primary(string) *rig.Redis        { return s.Sentinel.Primary() }
func (s oneShard) Replicas(*rig.Redis) []*rig.Redis { return s.Sentinel.Replicas() }
func (s oneShard) Failover(string) *rig.Redis       { return s.Sentinel.Failover() }
func (s oneShard) HandOver(string) *rig.Redis       { return s.Sentinel.Failover() }

func single(options rig.RedisOptions) func(*testing.T) *backend {
	return func(t *testing.T) *backend {
		node := rig.StartRedis(t, options)
		proxy := rig.StartProxy(t, node.Addr)
		return &backend{
			url: node.URLVia(proxy.Addr), node: node, proxy: proxy,
			primaries: func() []*rig.Redis { return []*rig.Redis{node} },
		}
	}
}

func sentinel(options rig.SentinelOptions) func(*testing.T) *backend {
	return func(t *testing.T) *backend {
		s := rig.StartSentinel(t, options)
		return &backend{
			url: s.URL(), group: oneShard{s}, sentinel: s, nodes: s.Nodes,
			primaries: func() []*rig.Redis { return []*rig.Redis{s.Primary()} },
		}
	}
}

func cluster(options rig.ClusterOptions) func(*testing.T) *backend {
	return func(t *testing.T) *backend {
		c := rig.StartCluster(t, options)
		return &backend{url: c.URL(), group: c, cluster: c, nodes: c.Nodes, primaries: c.Primaries}
	}
}

// sentinels is empty for a Cluster.
func (b *backend) sentinels() []*rig.Redis {
	if b.sentinel == nil {
		return nil
	}
	return b.sentinel.Sentinels
}

// awaitWhole waits until the group could fail over, and every server shows each of its shards as whole.
func (b *backend) awaitWhole(t testing.TB, servers ...*rig.Server) {
	shown := func() bool {
		primaries := b.primaries()
		var addresses []string
		for _, primary := range primaries {
			addresses = append(addresses, regexp.QuoteMeta(primary.Addr))
		}
		series := `tenure_shard_whole\{primary="(` + strings.Join(addresses, "|") + `)"`
		return !slices.ContainsFunc(servers, func(s *rig.Server) bool { return s.Metric(series) != float64(len(primaries)) })
	}
	rig.Eventually(t, "every server to show whole shards", func() bool {
		if !shown() {
			time.Sleep(250 * time.Millisecond) // A scrape is costly, and this wait takes seconds.
			return false
		}
		b.group.WaitWhole()
		return shown()
	})
}
