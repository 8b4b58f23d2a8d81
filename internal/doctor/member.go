package doctor

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/tenure-dev/tenure/internal/engine"
)

// member is one Redis process. A setting that it would not tell is empty.
type member struct {
	address string
	err     error // why it did not answer

	product, version string
	eviction         string // maxmemory-policy
	appendOnly       string // "yes" or "no"
	appendFsync      string
	pausesFsync      bool // no-appendfsync-on-rewrite
	isReplica        bool
	priority         string // replica-priority
	inCluster        bool
	clusterSize      string // the number of shards in the Cluster that it is part of

	// online are the addresses of the replicas that it feeds now.
	online      []string
	onlineKnown bool

	// Its clock is ahead of this machine's by offset, give or take offsetError, which is 0 if it would not tell.
	offset, offsetError time.Duration
	// denied are the commands that Tenure uses and the ACL refuses.
	denied []string
}

// examine reads the node at an address. An ACL or a provider may deny any of the commands, so where INFO is missing it
// takes what CONFIG and ROLE will tell.
func examine(ctx context.Context, e *engine.Engine, address string, commands []string) member {
	node, err := e.Connect(ctx, address)
	if err != nil {
		return member{address: address, err: err}
	}
	defer node.Close()
	if _, err := node.Do("ping"); err != nil && !engine.Denied(err) {
		return member{address: address, err: engine.Explain(err)}
	}
	info := readInfo(node, "info")
	// A refused command is noted in Redis's ACL log, so a server asks for no more than it needs.
	var config map[string]string
	if commands != nil || info["maxmemory_policy"] == "" {
		reply, _ := node.Do("config", "get", "*append*", "maxmemory-policy")
		config = engine.Fields(reply)
	}

	m := member{address: address, product: "Redis", version: info["redis_version"]}
	if version := info["valkey_version"]; version != "" {
		m.product, m.version = "Valkey", version
	}
	m.eviction = cmp.Or(info["maxmemory_policy"], config["maxmemory-policy"])
	m.isReplica, m.priority = info["role"] == "slave", info["slave_priority"]
	if m.inCluster = info["cluster_enabled"] == "1"; m.inCluster && e.Topology() != engine.Cluster {
		m.clusterSize = readInfo(node, "cluster", "info")["cluster_size"]
	}
	m.online, m.onlineKnown = onlineReplicas(node, info)
	m.appendOnly = cmp.Or(config["appendonly"], map[string]string{"0": "no", "1": "yes"}[info["aof_enabled"]])
	m.appendFsync, m.pausesFsync = config["appendfsync"], config["no-appendfsync-on-rewrite"] == "yes"
	m.offset, m.offsetError = clockOffset(node)
	m.denied = deniedCommands(node, commands)
	return m
}

// readInfo sends a command that answers in lines of NAME:VALUE. It gives no fields if the command is refused.
func readInfo(node *engine.Session, command ...any) map[string]string {
	reply, _ := node.Do(command...)
	text, _ := reply.(string)
	fields := map[string]string{}
	for line := range strings.Lines(text) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), ":"); ok {
			fields[name] = value
		}
	}
	return fields
}

// onlineReplicas lists the replicas that are connected to a primary, from INFO or else from ROLE.
func onlineReplicas(node *engine.Session, info map[string]string) (addresses []string, known bool) {
	if info["connected_slaves"] != "" {
		for i := 0; info[fmt.Sprint("slave", i)] != ""; i++ {
			fields, _ := url.ParseQuery(strings.ReplaceAll(info[fmt.Sprint("slave", i)], ",", "&"))
			addresses = append(addresses, net.JoinHostPort(fields.Get("ip"), fields.Get("port")))
		}
		return addresses, true
	}
	reply, _ := node.Do("role")
	role, _ := reply.([]any)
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

// clockOffset keeps the reading with the shortest round trip, since the node read its clock somewhere within it.
func clockOffset(node *engine.Session) (offset, doubt time.Duration) {
	for range 5 {
		sent := time.Now()
		reply, _ := node.Do("time")
		parts, _ := reply.([]any)
		if len(parts) != 2 {
			break
		}
		seconds, _ := strconv.ParseInt(fmt.Sprint(parts[0]), 10, 64)
		microseconds, _ := strconv.ParseInt(fmt.Sprint(parts[1]), 10, 64)
		if half := time.Since(sent)/2 + time.Microsecond; doubt == 0 || half < doubt {
			offset, doubt = time.Unix(seconds, microseconds*1000).Sub(sent.Add(half)), half
		}
	}
	return offset, doubt
}
