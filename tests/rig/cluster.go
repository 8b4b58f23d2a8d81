package rig

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

const slotCount = 16384

// ClusterOptions configures a Cluster.
type ClusterOptions struct {
	// Node configures each node, and may not ask for Unix or TLS.
	Node RedisOptions
	// Primaries is the number of shards. The default is 3, which is also the
	// least that can fail over without [Cluster.Failover].
	Primaries int
	// Replicas is the number of replicas of each primary. The default is none.
	Replicas int
	// DownAfter is the cluster-node-timeout. The default is 3 s.
	DownAfter time.Duration
}

// Cluster is a Redis Cluster whose primaries share the slots evenly. It goes on
// serving the other shards when one is down (cluster-require-full-coverage no).
type Cluster struct {
	group
	ids map[*Redis]string
}

// StartCluster forms a Cluster and returns once it is whole. That takes at
// least 2 s, for which a new primary refuses to serve.
func StartCluster(t testing.TB, opts ClusterOptions) *Cluster {
	t.Helper()
	c := &Cluster{group: group{t: t}, ids: map[*Redis]string{}}
	primaries := cmp.Or(opts.Primaries, 3)
	for i := range primaries * (1 + opts.Replicas) {
		busPort := freePort(t)
		node := c.startNode(opts.Node, "cluster-enabled yes", fmt.Sprint("cluster-port ", busPort),
			fmt.Sprint("cluster-node-timeout ", cmp.Or(opts.DownAfter, defaultDownAfter).Milliseconds()),
			"cluster-announce-ip "+loopback, // A lone node has no peer to learn it from.
			"cluster-require-full-coverage no",
			"cluster-allow-replica-migration no",
			"cluster-replica-validity-factor 0")
		node.ports = append(node.ports, busPort)
		c.ids[node] = node.do("CLUSTER", "MYID").(string)
		node.do("CLUSTER", "SET-CONFIG-EPOCH", i+1)
		if i < primaries {
			node.do("CLUSTER", "ADDSLOTSRANGE", i*slotCount/primaries, (i+1)*slotCount/primaries-1)
		}
		for _, earlier := range c.Nodes[:i] { // Quicker than gossip.
			earlier.do("CLUSTER", "MEET", loopback, node.port, busPort)
		}
	}
	for i, replica := range c.Nodes[primaries:] {
		settle(t, "a replica to learn of its primary", func() error {
			return replica.Client.ClusterReplicate(context.Background(), c.ids[c.Nodes[i%primaries]]).Err()
		})
	}
	c.WaitWhole()
	return c
}

// URL returns the redis+cluster:// URL that lists every node.
func (c *Cluster) URL() string {
	var others []string
	for _, node := range c.Nodes[1:] {
		others = append(others, "addr="+node.Addr)
	}
	first := c.Nodes[0]
	u := url.URL{Scheme: "redis+cluster", User: first.options.userinfo(), Host: first.Addr, RawQuery: strings.Join(others, "&")}
	return u.String()
}

// Slot returns the hash slot of a key.
func (c *Cluster) Slot(key string) int {
	c.t.Helper()
	return int(running(c.Nodes)[0].do("CLUSTER", "KEYSLOT", key).(int64))
}

// Primary waits until all running nodes name the same running primary for key.
// So after that primary was killed or paused, it returns the successor.
func (c *Cluster) Primary(key string) *Redis {
	c.t.Helper()
	return c.owner(c.Slot(key))
}

// Primaries returns the running nodes that are primaries now.
func (c *Cluster) Primaries() []*Redis {
	return slices.DeleteFunc(running(c.Nodes), func(node *Redis) bool { return !node.isPrimary() })
}

// Replicas returns the running nodes that follow primary now.
func (c *Cluster) Replicas(primary *Redis) []*Redis {
	return slices.DeleteFunc(running(c.Nodes), func(node *Redis) bool {
		return node.replication()["master_port"] != fmt.Sprint(primary.port)
	})
}

// Failover promotes a replica of key's primary without a vote and without
// letting it catch up, and returns it. The old primary, if it runs, hears of
// this over the bus at once and steps down.
func (c *Cluster) Failover(key string) *Redis {
	c.t.Helper()
	slot := c.Slot(key)
	var heir *Redis
	settle(c.t, "a replica to promote", func() error {
		old, err := c.agreedOwner(slot)
		if err != nil {
			return err
		}
		replicas := c.Replicas(old)
		if len(replicas) == 0 {
			return fmt.Errorf("%s has no running replica", old.Addr)
		}
		heir = replicas[0]
		return nil
	})
	heir.do("CLUSTER", "FAILOVER", "TAKEOVER")
	c.awaitOwner(slot, heir)
	return heir
}

// HandOver is a planned failover: a replica of key's primary catches up, is
// elected, and is returned.
func (c *Cluster) HandOver(key string) *Redis {
	c.t.Helper()
	heir := c.Replicas(c.Primary(key))[0]
	var asked time.Time
	Eventually(c.t, "a planned failover", func() bool {
		// Redis gives one up after 5 s. It refuses the command once the replica has been promoted.
		if time.Since(asked) > 6*time.Second {
			asked = time.Now()
			_ = heir.Client.ClusterFailover(context.Background()).Err()
		}
		return heir.isPrimary()
	})
	c.awaitOwner(c.Slot(key), heir)
	return heir
}

// WaitWhole waits until the running nodes agree on each one's role and slots,
// all serve, and every running replica acknowledges its primary's writes. A
// node that is cut off must be healed first.
func (c *Cluster) WaitWhole() {
	c.t.Helper()
	settle(c.t, "a whole Cluster", func() error {
		if err := c.checkViews(); err != nil {
			return err
		}
		accounted := 0
		for _, primary := range c.Primaries() {
			replicas := c.Replicas(primary)
			if err := checkSync(primary, replicas); err != nil {
				return err
			}
			accounted += 1 + len(replicas)
		}
		if orphans := len(running(c.Nodes)) - accounted; orphans != 0 {
			return fmt.Errorf("%d replicas follow no running primary", orphans)
		}
		return nil
	})
}

func (c *Cluster) checkViews() error {
	var first []string
	for _, node := range running(c.Nodes) {
		if info, err := node.Client.ClusterInfo(context.Background()).Result(); !strings.Contains(info, "cluster_state:ok") {
			return cmp.Or(err, fmt.Errorf("%s says that the Cluster is down", node.Addr))
		}
		view, err := c.view(node)
		if err != nil {
			return err
		}
		if first == nil {
			first = view
		}
		if !slices.Equal(first, view) {
			return fmt.Errorf("nodes disagree: %q and %q", first, view)
		}
	}
	return nil
}

// view gives the primary and slots of each running node as observer
// sees them, and fails if observer does not know one or suspects it.
func (c *Cluster) view(observer *Redis) ([]string, error) {
	table, err := observer.Client.ClusterNodes(context.Background()).Result()
	if err != nil {
		return nil, err
	}
	// Each line is: id address flags primary ping pong epoch link slots...
	rows := map[string][]string{}
	for line := range strings.Lines(table) {
		fields := strings.Fields(line)
		rows[fields[0]] = fields
	}
	var view []string
	for _, node := range running(c.Nodes) {
		row := rows[c.ids[node]]
		if row == nil || strings.Contains(row[2], "fail") || row[7] != "connected" {
			return nil, fmt.Errorf("%s sees %s as %q", observer.Addr, node.Addr, row)
		}
		// Only the two ends of a move list it, in brackets.
		slots := slices.DeleteFunc(row[8:], func(slot string) bool { return slot[0] == '[' })
		view = append(view, fmt.Sprint(node.Addr, " ", row[3], slots))
	}
	return view, nil
}

func (c *Cluster) owner(slot int) (owner *Redis) {
	c.t.Helper()
	settle(c.t, fmt.Sprint("a primary for slot ", slot), func() (err error) {
		if owner, err = c.agreedOwner(slot); err == nil && !owner.Running() {
			return fmt.Errorf("%s is not running", owner.Addr)
		}
		return err
	})
	return owner
}

func (c *Cluster) awaitOwner(slot int, want *Redis) {
	c.t.Helper()
	Eventually(c.t, fmt.Sprintf("all nodes to learn that %s has slot %d", want.Addr, slot), func() bool {
		owner, _ := c.agreedOwner(slot)
		return owner == want
	})
}

func (c *Cluster) agreedOwner(slot int) (*Redis, error) {
	var owners []string
	for _, node := range running(c.Nodes) {
		ranges, err := node.Client.ClusterSlots(context.Background()).Result() //nolint:staticcheck // Cluster clients still route by it.
		if err != nil {
			return nil, err
		}
		at := slices.IndexFunc(ranges, func(r redis.ClusterSlot) bool { return r.Start <= slot && slot <= r.End })
		if at < 0 {
			return nil, fmt.Errorf("%s knows no owner", node.Addr)
		}
		owners = append(owners, ranges[at].Nodes[0].Addr)
	}
	owners = slices.Compact(owners)
	for _, node := range c.Nodes {
		if slices.Equal(owners, []string{node.Addr}) {
			return node, nil
		}
	}
	return nil, fmt.Errorf("the nodes name %v", owners)
}
