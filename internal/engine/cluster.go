package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
)

// A paused node must not hold up the search for its successor.
const discoveryTimeout = 400 * time.Millisecond

// slotTable is the directory of a Cluster. go-redis's Cluster client keeps the table, but carries no calls: its
// pipelines resend after a lost reply, wait for every shard, and send WAIT to any node.
type slotTable struct{ client *redis.ClusterClient }

func newSlotTable(o *redis.ClusterOptions, password func() string) directory {
	o.ReadOnly, o.RouteByLatency, o.RouteRandomly = false, false, false
	o.MaxRetries, o.DialerRetries, o.ClusterStateReloadInterval = -1, 1, time.Second
	o.DialTimeout, o.ReadTimeout, o.WriteTimeout = discoveryTimeout, discoveryTimeout, discoveryTimeout
	o.Protocol, o.DisableIdentity, o.ContextTimeoutEnabled = 2, true, true
	o.MaintNotificationsConfig = noMaintenanceNotifications()
	if password != nil {
		o.CredentialsProvider = func() (string, string) { return o.Username, password() }
	}
	client := redis.NewClusterClient(o)
	client.OnNewNode(func(node *redis.Client) { node.AddHook(slotsWhenFailed{}) })
	return slotTable{client}
}

func (t slotTable) primary(ctx context.Context, key string) (string, error) {
	node, err := t.client.MasterForKey(ctx, key)
	if err != nil {
		return "", err
	}
	return node.Options().Addr, nil
}

func (t slotTable) refresh() { t.client.ReloadState(context.Background()) }

func (t slotTable) close() { _ = t.client.Close() } // It fails only if it is closed already.

func (t slotTable) shards(ctx context.Context) ([]Shard, error) {
	text, err := t.client.ClusterNodes(ctx).Result()
	if err != nil {
		return nil, err
	}
	nodes := parseClusterNodes(text)
	var shards []Shard
	for _, primary := range nodes {
		if primary.ownsSlots {
			shard := Shard{Primary: primary.address, ReplicasListed: true}
			for _, replica := range nodes {
				if replica.primaryID == primary.id {
					shard.Replicas = append(shard.Replicas, replica.address)
				}
			}
			shards = append(shards, shard)
		}
	}
	// A dead former primary has no tie to its shard any more. It is taken to be missing from the smallest.
	for _, former := range nodes {
		if former.primaryID == "" && !former.ownsSlots && former.suspected() && len(shards) > 0 {
			slices.SortFunc(shards, func(a, b Shard) int { return cmp.Compare(len(a.Replicas), len(b.Replicas)) })
			shards[0].Replicas = append(shards[0].Replicas, former.address)
		}
	}
	slices.SortFunc(shards, func(a, b Shard) int { return cmp.Compare(a.Primary, b.Primary) })
	return shards, nil
}

// slotsWhenFailed makes go-redis route by CLUSTER SLOTS, its second choice, while any node has failed. In CLUSTER
// SHARDS, Redis 8 shows a failed primary without its slots, and the library then names a random node for them.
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
