package faults

import (
	"testing"

	"github.com/tenure-dev/tenure/tests/rig"
)

// backend is the Redis of a configuration. Which fields are set depends on its topology.
type backend struct {
	url       string
	primaries func() []*rig.Redis

	// One node is reached through a proxy. A group cannot be, because it tells its clients where its nodes are.
	node  *rig.Redis
	proxy *rig.Proxy

	group   group
	cluster *rig.Cluster
}

// group is a Sentinel group or a Cluster. A key picks the shard.
type group interface {
	Primary(key string) *rig.Redis
	Replicas(primary *rig.Redis) []*rig.Redis
	Failover(key string) *rig.Redis
	CutOff(*rig.Redis)
	Heal(*rig.Redis)
	WaitWhole()
}

// oneShard is a Sentinel group as a group.
type oneShard struct{ *rig.Sentinel }

func (s oneShard) Primary(string) *rig.Redis        { return s.Sentinel.Primary() }
func (s oneShard) Replicas(*rig.Redis) []*rig.Redis { return s.Sentinel.Replicas() }
func (s oneShard) Failover(string) *rig.Redis       { return s.Sentinel.Failover() }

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

func sentinel(replicas int) func(*testing.T) *backend {
	return func(t *testing.T) *backend {
		s := rig.StartSentinel(t, rig.SentinelOptions{Replicas: replicas})
		return &backend{url: s.URL(), group: oneShard{s}, primaries: func() []*rig.Redis { return []*rig.Redis{s.Primary()} }}
	}
}

func cluster(replicas int) func(*testing.T) *backend {
	return func(t *testing.T) *backend {
		c := rig.StartCluster(t, rig.ClusterOptions{Replicas: replicas})
		return &backend{url: c.URL(), group: c, cluster: c, primaries: c.Primaries}
	}
}
