package store

import (
	"errors"
	"net"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
)

func fromRedis(err error) bool {
	var reply redis.Error
	return errors.As(err, &reply)
}

// condition is a refusal by Redis that says nothing of the script, in words for a caller.
type condition struct {
	prefix  string
	meaning string
	passes  bool // it may be over in a moment
}

var conditions = []condition{
	{"READONLY", "the Redis node is a replica", true},
	{"MASTERDOWN", "the Redis node is a replica", true},
	{"UNBLOCKED", "the Redis node became a replica", true},
	{"WAIT cannot be used with replica", "the Redis node is a replica", true},
	{"LOADING", "Redis is loading its data", true},
	{"BUSY ", "Redis is busy with a slow script", true},
	{"CLUSTERDOWN", "the Redis Cluster is down", true},
	{"TRYAGAIN", "a slot is moving", true},
	{"ASK", "a slot is moving", true},
	{"MOVED", "the key is on another Cluster node", true},
	{"Script attempted to access a non local key", "a slot is moving", true},
	{"NOREPLICAS", "Redis has fewer replicas than its min-replicas-to-write", true},
	{"max number of clients", "Redis has too many clients", true},
	{"MISCONF", "Redis cannot write to its disk", false},
	{"DENIED", "Redis is in protected mode", false},
	{"DB index", "Redis has no database of that number", false},
	{"SELECT is not allowed", "Redis has no database of that number", false},
	{"This instance has cluster support disabled", "this Redis is not a Cluster", false},
	{"unknown command", "Redis lacks a command", false},
	{redis.Nil.Error(), "the sentinels know no primary of that name", false},
	{"NOAUTH", "Redis wants a password", false},
	{"WRONGPASS", "Redis refused the user name or password", false},
	{"AUTH ", "Redis refused the user name or password", false},
	{"NOPERM", "the Redis user lacks a permission", false},
	{"ACL failure", "the Redis user lacks a permission", false},
	{"The user executing the script", "the Redis user lacks a permission", false},
}

func conditionOf(err error) (condition, bool) {
	i := slices.IndexFunc(conditions, func(c condition) bool { return redis.HasErrorPrefix(err, c.prefix) })
	if i < 0 {
		return condition{}, false
	}
	return conditions[i], true
}

// transient reports whether sending the same script again soon could succeed.
func transient(err error) bool {
	if !fromRedis(err) {
		return true
	}
	c, _ := conditionOf(err)
	return c.passes
}

type redirect struct {
	address string
	ask     bool // for this command only: the slot is still moving
}

// from completes the address. A node that does not know its peers' endpoints leaves out the host, to mean its own.
func (r redirect) from(sender string) string {
	if port, noHost := strings.CutPrefix(r.address, ":"); noHost {
		host, _, _ := net.SplitHostPort(sender)
		return net.JoinHostPort(host, port)
	}
	return r.address
}

func redirection(err error) (redirect, bool) {
	if address, ok := redis.IsMovedError(err); ok {
		return redirect{address: address}, true
	}
	address, ok := redis.IsAskError(err)
	return redirect{address: address, ask: true}, ok
}
