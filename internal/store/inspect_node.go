package store

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// examine fills in a member from the node at its address.
func (s *Store) examine(ctx context.Context, m *Member) {
	client := redis.NewClient(s.memberOptions(m.Address))
	defer client.Close()
	if err := client.Ping(ctx).Err(); err != nil && !redis.IsPermissionError(err) {
		m.Err = s.explainSurvey(err)
		return
	}
	facts := readFacts(ctx, client)
	m.Product, m.Version = "Redis", facts["redis_version"]
	if version := facts["valkey_version"]; version != "" {
		m.Product, m.Version = "Valkey", version
	}
	m.Eviction, m.IsReplica, m.Priority = facts["maxmemory_policy"], facts["role"] == "slave", facts["slave_priority"]
	if facts["cluster_enabled"] == "1" {
		m.Shards = parseInfo(client.ClusterInfo(ctx).Val())["cluster_size"]
	}
	online, _ := replicaAddresses(ctx, client)
	m.Online = len(online)

	settings := client.ConfigGet(ctx, "*append*").Val()
	m.AppendOnly = cmp.Or(settings["appendonly"], map[string]string{"0": "no", "1": "yes"}[facts["aof_enabled"]])
	m.AppendFsync, m.PausesFsync = settings["appendfsync"], settings["no-appendfsync-on-rewrite"] == "yes"

	m.Offset, m.OffsetError = clockOffset(ctx, client)
	m.Denied = s.deniedCommands(ctx, client)
}

// memberOptions reach one node with the deployment's credentials.
func (s *Store) memberOptions(address string) *redis.Options {
	options := &redis.Options{Addr: address}
	if s.cluster != nil {
		o := s.cluster.directory.Options()
		options.Username, options.Password, options.TLSConfig = o.Username, o.Password, o.TLSConfig
	} else {
		o := s.single.client.Options()
		if address == o.Addr {
			options.Network = o.Network
		}
		options.Username, options.Password, options.TLSConfig = o.Username, o.Password, o.TLSConfig
	}
	return s.tune(options)
}

// clockOffset keeps the reading with the shortest round trip, since the node read its clock somewhere within it.
func clockOffset(ctx context.Context, client *redis.Client) (offset, doubt time.Duration) {
	for range 5 {
		sent := time.Now()
		theirs, err := client.Time(ctx).Result()
		if err != nil {
			break
		}
		if half := time.Since(sent)/2 + time.Microsecond; doubt == 0 || half < doubt {
			offset, doubt = theirs.Sub(sent.Add(half)), half
		}
	}
	return offset, doubt
}

// usedCommands are all that the four core services send, in a form that Redis accepts. K stands for a key.
var usedCommands = []string{
	"APPEND K 1", "DEL K", "EVALSHA 1 1 K", "EXISTS K", "GET K", "GETDEL K", "GETEX K", "GETRANGE K 0 1",
	"PEXPIRE K 1", "PEXPIREAT K 1", "PING", "PTTL K", "PUBLISH " + hintChannel + " 1", "SCAN 0", "SET K 1",
	"SETRANGE K 0 1", "STRLEN K", "SUBSCRIBE " + hintChannel, "TIME", "ZADD K 1 1", "ZCARD K", "ZCOUNT K 0 1",
	"ZRANGE K 0 1", "ZRANGEBYSCORE K 0 1", "ZREM K 1", "ZREMRANGEBYSCORE K 0 1", "ZSCORE K 1",
}

// aclScript asks about the commands without running them, which needs no right but EVAL.
const aclScript = `
local denied = {}
for _, command in ipairs(ARGV) do
  local words = {}
  for word in string.gmatch(command, '%S+') do table.insert(words, word) end
  if not redis.acl_check_cmd(unpack(words)) then table.insert(denied, words[1]) end
end
return denied`

func (s *Store) deniedCommands(ctx context.Context, client *redis.Client) []string {
	key := Namespace("default").In(0).Key("kind", "name")
	var commands []any
	for _, command := range usedCommands {
		commands = append(commands, strings.ReplaceAll(command, " K", " "+key))
	}
	if s.minReplicas > 0 {
		commands = append(commands, "WAIT 1 1")
	}
	if s.cluster != nil {
		commands = append(commands, "ASKING")
	}
	denied, err := client.Eval(ctx, aclScript, nil, commands...).StringSlice()
	if redis.IsPermissionError(err) {
		return []string{"EVAL"}
	}
	return denied
}
