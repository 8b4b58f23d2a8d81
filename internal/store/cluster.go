package store

import (
	"context"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// cluster finds the node for a partition. The library's cluster client serves only as the directory of slots: its own
// pipelines resend after a lost reply, wait for every shard, and send WAIT to any node.
type cluster struct {
	directory *redis.ClusterClient
	start     func(address string) *node

	mu     sync.RWMutex
	nodes  map[string]*node
	closed bool
}

// A node that serves no partition is kept this long after its last use, since it may be importing a slot.
const nodeLinger = time.Minute

func (c *cluster) address(ctx context.Context, p Partition) (string, error) {
	client, err := c.directory.MasterForKey(ctx, p.Key(""))
	if err != nil {
		return "", err
	}
	return client.Options().Addr, nil
}

func (c *cluster) node(address string) (*node, error) {
	c.mu.RLock()
	n := c.nodes[address]
	c.mu.RUnlock()
	if n != nil {
		return n, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, redis.ErrClosed
	}
	if c.nodes[address] == nil {
		c.nodes[address] = c.start(address)
	}
	return c.nodes[address], nil
}

// forget closes the nodes that have left the cluster.
func (c *cluster) forget(keep map[*node]bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for address, n := range c.nodes {
		if !keep[n] && n.idleFor() > nodeLinger {
			delete(c.nodes, address)
			n.close()
		}
	}
}

func (c *cluster) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	for _, n := range c.nodes {
		n.close()
	}
}

// primary is the node that is believed to serve p.
func (s *Store) primary(ctx context.Context, p Partition) (*node, error) {
	if s.cluster == nil {
		return s.single, nil
	}
	address, err := s.cluster.address(ctx, p)
	if err != nil {
		return nil, err
	}
	return s.cluster.node(address)
}

// shard is a primary, with the lowest partition that it serves.
type shard struct {
	*node
	first Partition
}

// shards lists the primaries that hold any of Tenure's keys, by rising first partition.
func (s *Store) shards(ctx context.Context) ([]shard, error) {
	if s.cluster == nil {
		return []shard{{node: s.single}}, nil
	}
	var shards []shard
	seen := map[*node]bool{}
	for p := range Partition(Partitions) {
		n, err := s.primary(ctx, p)
		if err != nil {
			return nil, err
		}
		if !seen[n] {
			seen[n] = true
			shards = append(shards, shard{n, p})
		}
	}
	s.cluster.forget(seen)
	return shards, nil
}
