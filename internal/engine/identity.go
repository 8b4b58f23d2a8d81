package engine

import (
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
)

// identity is the Redis process at the other end of a connection. It is empty where INFO is denied.
type identity struct {
	// runID changes whenever Redis restarts.
	runID string
	// promoted says that the process was a replica before it became the primary.
	promoted bool
}

// A replica with replica-read-only no accepts writes that nobody else sees, and would grant a lock that its primary has
// granted too.
var errReplica = setback(isReplica)

// dialPrimary connects to the node, and refuses a replica.
func (n *node) dialPrimary() (conn, identity, error) {
	c, err := n.engine.dialer.dial(n.life, n.address)
	if err != nil || n.engine.topology == Embedded {
		return c, identity{}, err
	}
	role, info := newRoleCommand(), newCommand("info", "server", "replication")
	if err = c.pipeline(role, info); err == nil {
		err = refuseReplica(role)
	}
	if err != nil {
		c.close()
		return nil, identity{}, err
	}
	fields := InfoFields(info.value)
	return c, identity{runID: fields["run_id"], promoted: strings.Trim(fields["master_replid2"], "0") != ""}, nil
}

// newRoleCommand asks with HELLO, which no ACL can deny.
func newRoleCommand() *command { return newCommand("hello", 2) }

func refuseReplica(role *command) error {
	if Fields(role.value)["role"] == "replica" {
		return errReplica
	}
	return nil
}

// InfoFields reads a reply in lines of NAME:VALUE, as INFO gives.
func InfoFields(reply any) map[string]string {
	text, _ := reply.(string)
	fields := map[string]string{}
	for line := range strings.Lines(text) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), ":"); ok {
			fields[name] = value
		}
	}
	return fields
}

// ConnectedReplicas gives the addresses of the replicas in a primary's INFO. A backup client such as redis-cli --rdb is
// listed there too, with the port 0, and a replica that is syncing can be listed twice.
func ConnectedReplicas(info map[string]string) (addresses []string) {
	for i := 0; info[fmt.Sprint("slave", i)] != ""; i++ {
		fields, _ := url.ParseQuery(strings.ReplaceAll(info[fmt.Sprint("slave", i)], ",", "&"))
		address := net.JoinHostPort(fields.Get("ip"), fields.Get("port"))
		if fields.Get("port") != "0" && !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	return addresses
}
