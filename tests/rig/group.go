package rig

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
)

// defaultDownAfter is how long a node may be silent before its group gives it
// up: short for quick tests, yet longer than a busy machine starves a process.
const defaultDownAfter = 3 * time.Second

// Replicas log in as a user of their own, so that replication can be refused
// while clients are served.
const replicator, replicatorPassword = "replicator", "replicate"

// group is what a Sentinel group and a Cluster share.
type group struct {
	// Nodes are the data nodes, in the order in which they were started. The
	// first primaries come first, but roles change with each failover.
	Nodes []*Redis

	t testing.TB
}

func (g *group) startNode(opts RedisOptions, config ...string) *Redis {
	g.t.Helper()
	require.False(g.t, opts.Unix || opts.TLS != nil, "the nodes of a group speak only plain TCP")
	node := startRedis(g.t, opts, freePort(g.t), append(config,
		fmt.Sprintf("user %s on >%s ~* &* +@all", replicator, replicatorPassword),
		"masteruser "+replicator,
		"masterauth "+replicatorPassword)...)
	g.Nodes = append(g.Nodes, node)
	return node
}

// CutOff stops all replication to and from a node until Heal: a primary loses
// its replicas, and a replica its primary. Clients, sentinels and the Cluster
// bus still reach the node, so no failover starts by itself.
func (g *group) CutOff(node *Redis) {
	g.t.Helper()
	node.do("ACL", "SETUSER", replicator, "off")
	node.do("CONFIG", "SET", "masterauth", "wrong")
	node.do("CLIENT", "KILL", "USER", replicator)
	node.do("CLIENT", "KILL", "TYPE", "master")
}

// Heal undoes CutOff. Replicas reconnect within about a second.
func (g *group) Heal(node *Redis) {
	g.t.Helper()
	node.do("ACL", "SETUSER", replicator, "on")
	node.do("CONFIG", "SET", "masterauth", replicatorPassword)
}

// running returns those nodes that can be asked something without blocking.
func running(nodes []*Redis) []*Redis {
	return slices.DeleteFunc(slices.Clone(nodes), func(node *Redis) bool { return !node.Running() })
}

// replication returns the fields of INFO replication, or none on an error.
func (r *Redis) replication() map[string]string {
	return r.Client.InfoMap(context.Background(), "replication").Val()["Replication"]
}

func (r *Redis) isPrimary() bool { return r.replication()["role"] == "master" }

// checkSync fails unless every replica follows primary and acknowledges a new
// write. A link shows as up a little before writes flow over it.
func checkSync(primary *Redis, replicas []*Redis) error {
	if len(replicas) == 0 {
		return nil
	}
	for _, replica := range replicas {
		info := replica.replication()
		if info["master_port"] != fmt.Sprint(primary.port) || info["master_link_status"] != "up" {
			return fmt.Errorf("%s has no link to %s", replica.Addr, primary.Addr)
		}
	}
	ctx := context.Background()
	var acks *redis.Cmd
	_, err := primary.Client.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		pipe.FunctionFlush(ctx) // A write that needs no key, slot or memory.
		acks = pipe.Do(ctx, "WAIT", len(replicas), 200)
		return nil
	})
	if err != nil {
		return err
	}
	if n, _ := acks.Int(); n < len(replicas) {
		return fmt.Errorf("%d of %d replicas of %s acknowledge", n, len(replicas), primary.Addr)
	}
	return nil
}
