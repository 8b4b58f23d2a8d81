package rig

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// errNotIsolated is nil only inside the namespace that [RunIsolated] has made.
var errNotIsolated = errors.New("they need Linux, root and nft, and a TestMain that calls RunIsolated")

var lastGroupID, lastNetwork atomic.Uint32

// newGroupID gives a process a group id of its own, by which the firewall knows it. Zero leaves the group as it is.
func newGroupID(t testing.TB) uint32 {
	t.Helper()
	if errNotIsolated != nil {
		return 0
	}
	id := 10000 + lastGroupID.Add(1)
	require.NoError(t, nft(fmt.Sprintf("add element ip marks groups { %d : %[1]d }", id)))
	return id
}

// Network makes real partitions between Redis nodes, sentinels and servers. Packets vanish, no connection is closed, and
// TCP sends them again after a healing. The test itself goes on reaching every process.
type Network struct {
	t     testing.TB
	table string
}

// Link is the path between two processes, in both directions.
type Link [2]*Process

// Between lists the links from each of one group to each of another.
func Between(some, others []*Process) (links []Link) {
	for _, a := range some {
		for _, b := range others {
			links = append(links, Link{a, b})
		}
	}
	return links
}

// NewNetwork returns a Network with nothing cut, or skips the test as [Skip] does.
func NewNetwork(t testing.TB) *Network {
	t.Helper()
	if errNotIsolated != nil {
		Skip(t, "cannot make partitions: "+errNotIsolated.Error())
	}
	n := &Network{t: t, table: fmt.Sprint("network", lastNetwork.Add(1))}
	t.Cleanup(n.Heal)
	return n
}

// Cut cuts these links and heals all others, in one step.
func (n *Network) Cut(links []Link) {
	n.t.Helper()
	var rules strings.Builder
	drop := func(from, to *Process) {
		for _, port := range to.ports {
			fmt.Fprintf(&rules, "meta l4proto tcp ct mark %d ct original proto-dst %d drop\n", from.groupID, port)
		}
	}
	for _, link := range links {
		drop(link[0], link[1])
		drop(link[1], link[0])
	}
	// Packets are dropped as they arrive, so that their sender learns nothing, as on a real network.
	const script = "table ip %[1]s\ndelete table ip %[1]s\ntable ip %[1]s {\nchain input {\ntype filter hook input priority 0;\n%s}\n}\n"
	require.NoError(n.t, nft(fmt.Sprintf(script, n.table, &rules)))
}

// Heal heals every link.
func (n *Network) Heal() {
	n.t.Helper()
	n.Cut(nil)
}

func nft(script string) error {
	cmd := exec.Command("nft", "-f", "-")
	cmd.Stdin = strings.NewReader(script)
	_, err := outputIn("", cmd)
	return err
}
