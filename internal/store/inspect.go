package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// Survey is what a deployment tells about itself.
type Survey struct {
	Topology string // "standalone", "Sentinel" or "Cluster"
	Groups   []Group
}

// Group is a primary and the replicas that could replace it, including those that are down.
type Group struct {
	Primary  Member
	Replicas []Member
	// CountUnknown says that Redis would not list the replicas.
	CountUnknown bool
}

// Member is one Redis process. A setting that it would not tell is empty.
type Member struct {
	Address string
	Err     error // why it did not answer

	Product, Version string
	Eviction         string // maxmemory-policy
	AppendOnly       string // "yes" or "no"
	AppendFsync      string
	PausesFsync      bool // no-appendfsync-on-rewrite
	IsReplica        bool
	Priority         string // replica-priority
	Shards           string // the size of the Cluster that it is part of
	Online           int    // replicas that it feeds now

	// Its clock is ahead of this machine's by Offset, give or take OffsetError, which is 0 if it would not tell.
	Offset, OffsetError time.Duration
	// Denied are the commands that Tenure uses and the ACL refuses.
	Denied []string
}

// Inspect reads every node of the deployment, and changes nothing.
func (s *Store) Inspect(ctx context.Context) (Survey, error) {
	if s.embedded != nil {
		return Survey{}, errors.New("the embedded store is no deployment: name a Redis with --redis")
	}
	survey, err := s.layout(ctx)
	if err != nil {
		return Survey{}, err
	}
	var wg sync.WaitGroup
	for i := range survey.Groups {
		group := &survey.Groups[i]
		wg.Go(func() { s.examine(ctx, &group.Primary) })
		for j := range group.Replicas {
			wg.Go(func() { s.examine(ctx, &group.Replicas[j]) })
		}
	}
	wg.Wait()
	return survey, nil
}

// layout finds the nodes' addresses.
func (s *Store) layout(ctx context.Context) (Survey, error) {
	if s.cluster != nil {
		nodes, err := s.cluster.directory.ClusterNodes(ctx).Result()
		if redis.IsPermissionError(err) {
			return s.slotLayout(ctx)
		}
		return Survey{"Cluster", clusterGroups(nodes)}, s.explainSurvey(err)
	}
	if u, _ := url.Parse(strings.TrimSpace(s.config.URL)); strings.HasSuffix(u.Scheme, "+sentinel") {
		u.Scheme = strings.TrimSuffix(u.Scheme, "+sentinel")
		group, err := s.askSentinels(ctx, u.String())
		return Survey{"Sentinel", []Group{group}}, s.explainSurvey(err)
	}
	client := s.single.client
	if err := client.Ping(ctx).Err(); err != nil && !redis.IsPermissionError(err) {
		return Survey{}, s.explainSurvey(err)
	}
	addresses, known := replicaAddresses(ctx, client)
	group := Group{Primary: Member{Address: client.Options().Addr}, CountUnknown: !known}
	for _, address := range addresses {
		group.Replicas = append(group.Replicas, Member{Address: address})
	}
	return Survey{"standalone", []Group{group}}, nil
}

func (s *Store) explainSurvey(err error) error {
	if _, known := conditionOf(err); err == nil || fromRedis(err) && !known {
		return err
	}
	return s.explain(err)
}

// clusterGroups reads CLUSTER NODES, whose fields are: id, address@bus, flags, primary's id, four more, then slots.
func clusterGroups(nodes string) []Group {
	primaries, replicas := map[string]string{}, map[string][]Member{}
	for line := range strings.Lines(nodes) {
		fields := strings.Fields(line)
		if len(fields) < 8 {
			continue
		}
		address, _, _ := strings.Cut(fields[1], "@")
		if colon := strings.LastIndex(address, ":"); colon >= 0 {
			address = net.JoinHostPort(address[:colon], address[colon+1:]) // Redis gives IPv6 without brackets.
		}
		if len(fields) > 8 {
			primaries[fields[0]] = address
		} else {
			replicas[fields[3]] = append(replicas[fields[3]], Member{Address: address})
		}
	}
	var groups []Group
	for id, address := range primaries {
		groups = append(groups, Group{Primary: Member{Address: address}, Replicas: replicas[id]})
	}
	slices.SortFunc(groups, func(a, b Group) int { return cmp.Compare(a.Primary.Address, b.Primary.Address) })
	return groups
}

// slotLayout needs no right that serving does not, but it cannot see replicas that are down.
func (s *Store) slotLayout(ctx context.Context) (Survey, error) {
	shards, err := s.shards(ctx)
	survey := Survey{Topology: "Cluster"}
	for _, sh := range shards {
		survey.Groups = append(survey.Groups, Group{Primary: Member{Address: sh.client.Options().Addr}, CountUnknown: true})
	}
	return survey, s.explainSurvey(err)
}

// askSentinels takes the first answer. Unlike the primary, a sentinel remembers replicas that are down.
func (s *Store) askSentinels(ctx context.Context, address string) (group Group, err error) {
	o, err := redis.ParseFailoverURL(address)
	if err != nil {
		return Group{}, errBadURL
	}
	for _, sentinel := range o.SentinelAddrs {
		options := s.tune(&redis.Options{
			Addr: sentinel, Username: o.SentinelUsername, Password: o.SentinelPassword,
			TLSConfig: s.single.client.Options().TLSConfig,
		})
		options.CredentialsProvider = nil // That is the data nodes' password.
		if group, err = askSentinel(ctx, options, o.MasterName); err == nil {
			break
		}
	}
	return group, err
}

func askSentinel(ctx context.Context, options *redis.Options, name string) (Group, error) {
	sentinel := redis.NewSentinelClient(options)
	defer sentinel.Close()
	primary, err := sentinel.Master(ctx, name).Result()
	if err != nil {
		return Group{}, err
	}
	replicas, err := sentinel.Replicas(ctx, name).Result()
	group := Group{Primary: Member{Address: net.JoinHostPort(primary["ip"], primary["port"])}}
	for _, replica := range replicas {
		group.Replicas = append(group.Replicas, Member{Address: net.JoinHostPort(replica["ip"], replica["port"])})
	}
	return group, err
}

// replicaAddresses lists the replicas that are connected to a primary, from INFO or else from ROLE.
func replicaAddresses(ctx context.Context, client *redis.Client) (addresses []string, known bool) {
	if info := parseInfo(client.Info(ctx, "replication").Val()); info["connected_slaves"] != "" {
		for i := 0; info[fmt.Sprint("slave", i)] != ""; i++ {
			fields, _ := url.ParseQuery(strings.ReplaceAll(info[fmt.Sprint("slave", i)], ",", "&"))
			addresses = append(addresses, net.JoinHostPort(fields.Get("ip"), fields.Get("port")))
		}
		return addresses, true
	}
	role, _ := client.Do(ctx, "role").Slice()
	if len(role) != 3 || role[0] != "master" {
		return nil, false
	}
	replicas, _ := role[2].([]any)
	for _, replica := range replicas {
		if fields, _ := replica.([]any); len(fields) == 3 {
			addresses = append(addresses, net.JoinHostPort(fmt.Sprint(fields[0]), fmt.Sprint(fields[1])))
		}
	}
	return addresses, true
}
