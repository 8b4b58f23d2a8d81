package faults

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/tests/faults/history"
	"github.com/tenure-dev/tenure/tests/rig"
)

// fault does harm to a deployment under load, and undoes it before it returns.
type fault struct {
	name   string
	strike func(*deployment)
}

// commonFaults leave Redis's data alone, so every configuration must survive them.
var commonFaults = append([]fault{connectionsCut}, mildFaults...)

// This cuts the sentinels' connections too, and they may take that for the primary's death.
var connectionsCut = fault{"connections to Redis cut", func(d *deployment) { d.pester("CLIENT", "KILL", "TYPE", "normal") }}

// mildFaults cannot change a primary.
var mildFaults = slices.Concat([]fault{
	{"server killed", func(d *deployment) {
		server := d.victim()
		server.Kill()
		d.linger()
		server.Restart()
	}},
	{"server paused", func(d *deployment) { d.pause(d.victim().Process) }},
	{"client paused", func(d *deployment) { d.pause(pick(d, d.drivers).Process) }},
	{"scripts flushed", func(d *deployment) { d.pester("SCRIPT", "FLUSH") }},
	{"memory full", fillMemory},
	{"flooded", flood},
}, clientHop.faults())

// hop is one of the two places where a reply can be lost.
type hop struct {
	name  string
	proxy func(*deployment) *rig.Proxy
}

var (
	clientHop = hop{"from a server", func(d *deployment) *rig.Proxy { return pick(d, d.proxies) }}
	redisHop  = hop{"from Redis", func(d *deployment) *rig.Proxy { return d.backend.proxy }}
)

func (h hop) faults() []fault {
	return []fault{
		{"replies " + h.name + " dropped", func(d *deployment) {
			proxy := h.proxy(d)
			for range 8 {
				rig.Eventually(d.t, "a reply to be dropped", func() bool { return dropReply(proxy) })
			}
		}},
		{"replies " + h.name + " delayed", func(d *deployment) {
			proxy := h.proxy(d)
			proxy.DelayReplies(d.while())
			d.linger()
			proxy.DelayReplies(0)
		}},
		{"replies " + h.name + " black-holed", func(d *deployment) {
			proxy := h.proxy(d)
			proxy.BlackHole()
			d.linger()
			// Unless it is cut, what was sent meanwhile arrives now, perhaps after its caller gave up.
			if d.rand.IntN(2) == 0 {
				proxy.CutAll()
			}
			proxy.Heal()
		}},
	}
}

// dropReply can miss: the request that it picks gets no reply if its caller gives up.
func dropReply(proxy *rig.Proxy) bool {
	trap := proxy.DropReply("")
	defer trap.Release()
	select {
	case <-trap.Fired():
		return true
	case <-time.After(time.Second):
		return false
	}
}

// while is how long a fault lasts. The range spans the workloads' TTLs and the time-outs of both hops.
func (d *deployment) while() time.Duration {
	return time.Duration(300+d.rand.IntN(1700)) * time.Millisecond
}

func (d *deployment) linger() { time.Sleep(d.while()) }

func (d *deployment) pause(p *rig.Process) {
	p.Pause()
	d.linger()
	p.Resume()
}

// pester sends every primary a command, again and again, so that it meets calls in flight.
func (d *deployment) pester(command ...any) {
	primaries := d.backend.primaries()
	for range 10 {
		tell(d.t, primaries, command...)
		time.Sleep(d.while() / 20)
	}
}

func tell(t testing.TB, nodes []*rig.Redis, command ...any) {
	for _, node := range nodes {
		require.NoError(t, node.Client.Do(t.Context(), command...).Err())
	}
}

func fillMemory(d *deployment) {
	primaries, await := d.backend.primaries(), d.fromNow()
	tell(d.t, primaries, "CONFIG", "SET", "maxmemory", 1)
	await("a call to be refused for want of memory", func(c history.Call) bool {
		return strings.Contains(c.Error, "memory")
	})
	d.linger()
	tell(d.t, primaries, "CONFIG", "SET", "maxmemory", 0)
}

// victim picks a server that is not expected to serve during this fault.
func (d *deployment) victim() *rig.Server {
	server := pick(d, d.servers)
	if d.prober != nil {
		d.prober.ignore(server)
	}
	return server
}

func pick[T any](d *deployment, from []T) T { return from[d.rand.IntN(len(from))] }
