package store

import (
	"context"
	"errors"
	"slices"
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

const (
	// A node that serves no partition is kept this long after its last use, since it may be importing a slot.
	nodeLinger = time.Minute
	// A pipeline that is unanswered for this long is a reason to ask whether its node was replaced.
	stalledAfter = 250 * time.Millisecond
)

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

// watchCluster keeps the directory fresh, and closes the nodes that have left it. Calls that are stuck on a frozen
// primary then move to its successor without waiting out their time.
func (s *Store) watchCluster() {
	for s.sleep(stalledAfter) {
		if shards, err := s.shards(s.life); err == nil {
			s.cluster.retire(s.life, shards)
		}
	}
}

func (c *cluster) retire(ctx context.Context, keep []shard) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for address, n := range c.nodes {
		busy, since := n.activity()
		stalled := busy && since > stalledAfter
		if stalled {
			c.directory.ReloadState(ctx)
		}
		if (stalled || since > nodeLinger) && !slices.ContainsFunc(keep, func(sh shard) bool { return sh.node == n }) {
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

// shards lists the primaries that hold any of Tenure's keys, whether they are up or not.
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
	return shards, nil
}

// slotsWhenFailed makes the library route by CLUSTER SLOTS, its second choice, while any node has failed. In CLUSTER
// SHARDS Redis 8 shows a failed primary without its slots, and the library then names a random node for them.
type slotsWhenFailed struct{}

func (slotsWhenFailed) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		err := next(ctx, cmd)
		if shards, ok := cmd.(*redis.ClusterShardsCmd); ok && slices.ContainsFunc(shards.Val(), hasFailedNode) {
			return errors.New("a Cluster node has failed")
		}
		return err
	}
}

func hasFailedNode(shard redis.ClusterShard) bool {
	return slices.ContainsFunc(shard.Nodes, func(n redis.Node) bool { return n.Health != "online" })
}

func (slotsWhenFailed) DialHook(next redis.DialHook) redis.DialHook { return next }

func (slotsWhenFailed) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}
