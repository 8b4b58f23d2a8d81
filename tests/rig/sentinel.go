package rig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

// MasterName is the name under which the sentinels know their primary.
const MasterName = "tenure"

const sentinelCount, quorum = 3, 2

// SentinelOptions configures a Sentinel group.
type SentinelOptions struct {
	// Node configures each data node, and may not ask for Unix or TLS.
	Node RedisOptions
	// Replicas is the number of replicas. The default is 2.
	Replicas int
	// DownAfter is how long a silent primary keeps its role. The default is 3 s.
	DownAfter time.Duration
}

// Sentinel is a primary and its replicas under three sentinels.
type Sentinel struct {
	group
	// Sentinels are the sentinel processes.
	Sentinels []*Redis
}

// StartSentinel starts a group and returns once it is whole.
func StartSentinel(t testing.TB, opts SentinelOptions) *Sentinel {
	t.Helper()
	s := &Sentinel{group: group{t: t}}
	primary := s.startNode(opts.Node)
	var replicas []*Redis
	for range cmp.Or(opts.Replicas, 2) {
		replicas = append(replicas, s.startNode(opts.Node, fmt.Sprintf("replicaof %s %d", loopback, primary.port)))
	}
	// A sentinel's first look at the primary then shows it every replica.
	settle(t, "the first sync", func() error { return checkSync(primary, replicas) })

	config := []string{
		fmt.Sprintf("sentinel monitor %s %s %d %d", MasterName, loopback, primary.port, quorum),
		fmt.Sprintf("sentinel down-after-milliseconds %s %d", MasterName, cmp.Or(opts.DownAfter, defaultDownAfter).Milliseconds()),
		// A split vote is tried again after twice this.
		fmt.Sprintf("sentinel failover-timeout %s 5000", MasterName),
		fmt.Sprintf("sentinel parallel-syncs %s %d", MasterName, len(replicas)),
	}
	if password := opts.Node.adminPassword(); password != "" {
		config = append(config, fmt.Sprintf("sentinel auth-pass %s %q", MasterName, password))
	}
	for range sentinelCount {
		sentinel := startRedis(t, RedisOptions{Binary: opts.Node.Binary, Args: []string{"--sentinel"}}, freePort(t), config...)
		hurry(sentinel)
		s.Sentinels = append(s.Sentinels, sentinel)
	}
	s.WaitWhole()
	return s
}

// hurry shortens two periods whose defaults are 10 s and 2 s. An old primary
// that returns is demoted after four publish periods.
func hurry(sentinel *Redis) {
	sentinel.do("SENTINEL", "DEBUG", "INFO-PERIOD", 1000, "PUBLISH-PERIOD", 500)
}

// RestartSentinel restarts a sentinel, and gives it again the settings that
// its file does not keep.
func (s *Sentinel) RestartSentinel(sentinel *Redis) {
	s.t.Helper()
	sentinel.Restart()
	hurry(sentinel)
}

// URL returns the group's redis+sentinel:// URL.
func (s *Sentinel) URL() string {
	u := "redis+sentinel://" + s.Sentinels[0].Addr + "?master_name=" + MasterName
	for _, sentinel := range s.Sentinels[1:] {
		u += "&addr=" + sentinel.Addr
	}
	// The userinfo of such a URL would be the sentinels', not the data nodes'.
	node := s.Nodes[0].options
	if node.User != "" {
		u += "&username=" + url.QueryEscape(node.User)
	}
	if node.Password != "" {
		u += "&password=" + url.QueryEscape(node.Password)
	}
	return u
}

// Primary waits until all running sentinels name the same running primary. So
// after the primary was killed or paused, it returns the successor.
func (s *Sentinel) Primary() (primary *Redis) {
	s.t.Helper()
	settle(s.t, "a primary", func() (err error) {
		primary, err = s.agreedPrimary()
		return err
	})
	return primary
}

// Replicas returns the data nodes other than Primary, running or not.
func (s *Sentinel) Replicas() []*Redis {
	s.t.Helper()
	return without(s.Nodes, s.Primary())
}

// WaitWhole waits until every running node but the primary acknowledges its
// writes, and the running sentinels are ready for a failover. A node that is
// cut off must be healed first.
func (s *Sentinel) WaitWhole() {
	s.t.Helper()
	settle(s.t, "a whole Sentinel group", func() error {
		primary, err := s.agreedPrimary()
		if err != nil {
			return err
		}
		replicas := without(running(s.Nodes), primary)
		for _, sentinel := range running(s.Sentinels) {
			if err := s.checkView(sentinel, replicas); err != nil {
				return fmt.Errorf("sentinel %s: %w", sentinel.Addr, err)
			}
		}
		return checkSync(primary, replicas)
	})
}

// Failover makes the sentinels promote a replica although the primary is
// alive, and returns the new primary. The old one takes writes until they
// demote it, a few seconds later.
func (s *Sentinel) Failover() *Redis {
	s.t.Helper()
	old := s.Primary()
	var primary *Redis
	settle(s.t, "a forced failover", func() (err error) {
		// A sentinel refuses while a failover is under way, and may give one up.
		sentinel := running(s.Sentinels)[0]
		if view, _ := primaryView(sentinel); view["port"] == fmt.Sprint(old.port) && view["flags"] == "master" {
			if err := sentinel.Client.Do(context.Background(), "SENTINEL", "FAILOVER", MasterName).Err(); err != nil {
				return err
			}
		}
		if primary, err = s.agreedPrimary(); primary == old {
			return errors.New("the old primary still leads")
		}
		return err
	})
	return primary
}

func (s *Sentinel) agreedPrimary() (*Redis, error) {
	var ports []string
	for _, sentinel := range running(s.Sentinels) {
		addr, err := sentinel.Client.Do(context.Background(), "SENTINEL", "GET-MASTER-ADDR-BY-NAME", MasterName).StringSlice()
		if err != nil {
			return nil, err
		}
		ports = append(ports, addr[1])
	}
	ports = slices.Compact(ports)
	for _, node := range running(s.Nodes) {
		if slices.Equal(ports, []string{fmt.Sprint(node.port)}) && node.isPrimary() {
			return node, nil
		}
	}
	return nil, fmt.Errorf("the sentinels name ports %v, not one running primary", ports)
}

// checkView fails unless the sentinel sees a healthy primary, its peers, and
// each replica as fit for promotion.
func (s *Sentinel) checkView(sentinel *Redis, replicas []*Redis) error {
	view, err := primaryView(sentinel)
	if err != nil {
		return err
	}
	if view["flags"] != "master" || view["num-other-sentinels"] != fmt.Sprint(len(s.Sentinels)-1) {
		return fmt.Errorf("sees a primary that is %q, and %s peers", view["flags"], view["num-other-sentinels"])
	}
	cmd := redis.NewMapStringStringSliceCmd(context.Background(), "SENTINEL", "REPLICAS", MasterName)
	if err := sentinel.Client.Process(context.Background(), cmd); err != nil {
		return err
	}
	for _, replica := range replicas {
		if !slices.ContainsFunc(cmd.Val(), func(seen map[string]string) bool {
			return seen["name"] == replica.Addr && seen["flags"] == "slave" && seen["master-link-status"] == "ok"
		}) {
			return fmt.Errorf("does not see %s in sync", replica.Addr)
		}
	}
	return nil
}

// primaryView returns what a sentinel believes of the primary.
func primaryView(sentinel *Redis) (map[string]string, error) {
	cmd := redis.NewMapStringStringCmd(context.Background(), "SENTINEL", "MASTER", MasterName)
	err := sentinel.Client.Process(context.Background(), cmd)
	return cmd.Val(), err
}

func without(nodes []*Redis, node *Redis) []*Redis {
	return slices.DeleteFunc(slices.Clone(nodes), func(other *Redis) bool { return other == node })
}
