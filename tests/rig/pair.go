package rig

import (
	"fmt"
	"testing"
)

// Pair is a primary and one replica with nothing that watches them: the test
// fails over by hand. Behind a [Proxy] it is what a managed Redis looks like.
type Pair struct {
	group
	// Primary and Replica change places in Promote.
	Primary, Replica *Redis
}

// StartPair returns once the replica acknowledges the primary's writes. The
// options may not ask for Unix or TLS.
func StartPair(t testing.TB, opts RedisOptions) *Pair {
	t.Helper()
	p := &Pair{group: group{t: t}}
	p.Primary = p.startNode(opts)
	p.Replica = p.startNode(opts, fmt.Sprintf("replicaof %s %d", loopback, p.Primary.port))
	p.waitWhole()
	return p
}

// Promote makes the replica a primary. The old one is not told, and goes on
// taking writes until Rejoin.
func (p *Pair) Promote() {
	p.t.Helper()
	p.Replica.do("REPLICAOF", "NO", "ONE")
	p.Primary, p.Replica = p.Replica, p.Primary
}

// Rejoin heals both nodes, makes the old primary follow the new one, and returns
// once it acknowledges writes.
func (p *Pair) Rejoin() {
	p.t.Helper()
	p.Heal(p.Primary)
	p.Heal(p.Replica)
	p.Replica.do("REPLICAOF", loopback, p.Primary.port)
	p.waitWhole()
}

func (p *Pair) waitWhole() {
	p.t.Helper()
	settle(p.t, "a replica in sync", func() error { return checkSync(p.Primary, []*Redis{p.Replica}) })
}
