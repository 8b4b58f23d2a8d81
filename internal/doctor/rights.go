package doctor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tenure-dev/tenure/internal/engine"
	"github.com/tenure-dev/tenure/internal/store"
)

// coreCommands are all that the four core services send, in a form that Redis accepts. K stands for a key.
var coreCommands = []string{
	"APPEND K 1", "DEL K", "EVALSHA 1 1 K", "EXISTS K", "GET K", "GETDEL K", "GETEX K", "GETRANGE K 0 1",
	"PEXPIRE K 1", "PEXPIREAT K 1", "PING", "PTTL K", "PUBLISH " + store.WakeChannel + " 1", "SCAN 0", "SET K 1",
	"SETRANGE K 0 1", "STRLEN K", "SUBSCRIBE " + store.WakeChannel, "TIME", "ZADD K 1 1", "ZCARD K", "ZCOUNT K 0 1",
	"ZRANGE K 0 1", "ZRANGEBYSCORE K 0 1", "ZREM K 1", "ZREMRANGEBYSCORE K 0 1", "ZSCORE K 1",
}

func neededCommands(topology engine.Topology, settings Settings) []string {
	commands := slices.Clone(coreCommands)
	if settings.minReplicas() > 0 {
		commands = append(commands, "WAIT 1 1")
	}
	if topology == engine.Cluster {
		commands = append(commands, "ASKING")
	}
	return commands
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

func deniedCommands(node *engine.Session, commands []string) (denied []string) {
	args := []any{"eval", aclScript, 0}
	for _, command := range commands {
		args = append(args, strings.ReplaceAll(command, " K", " "+store.Partition(0).Tag()+"default:kind:name"))
	}
	reply, err := node.Do(args...)
	if engine.Denied(err) {
		return []string{"EVAL"}
	}
	names, _ := reply.([]any)
	for _, name := range names {
		denied = append(denied, fmt.Sprint(name))
	}
	return denied
}
