package faults

import (
	"slices"
	"time"

	"github.com/tenure-dev/tenure/tests/rig"
)

// partitions begin at once and then only heal, as the default mode's promise requires.
var partitions = []fault{
	{"primary isolated", func(d *deployment) { d.isolate(d.anyPrimary().Process) }},
	{"replica isolated", func(d *deployment) { d.isolate(d.replicaOf(d.anyPrimary()).Process) }},
	{"primary isolated with a server", func(d *deployment) {
		side := []*rig.Process{d.anyPrimary().Process, d.victim().Process}
		if d.backend.sentinel != nil {
			side = append(side, pick(d, d.backend.sentinels()).Process)
		}
		d.isolate(side...)
	}},
	{"primary reached only by servers", func(d *deployment) {
		d.partition(apart(d.backend.members(), d.anyPrimary().Process))
	}},
	{"random partition", func(d *deployment) { d.partitionAtRandom(0) }},
	{"random partition that heals in steps", func(d *deployment) { d.partitionAtRandom(2) }},
}

// members lists the nodes and the sentinels, and any servers that are given.
func (b *backend) members(servers ...*rig.Server) (all []*rig.Process) {
	for _, redis := range slices.Concat(b.nodes, b.sentinels()) {
		all = append(all, redis.Process)
	}
	for _, server := range servers {
		all = append(all, server.Process)
	}
	return all
}

// apart lists the links between one side and all the other members.
func apart(members []*rig.Process, side ...*rig.Process) []rig.Link {
	return rig.Between(side, without(members, side...))
}

func (d *deployment) isolate(side ...*rig.Process) {
	d.partition(apart(d.backend.members(d.servers...), side...))
}

func (d *deployment) partition(links []rig.Link) {
	d.network.Cut(links)
	d.endure()
	d.network.Heal()
}

// partitionAtRandom cuts two groups from each other, while up to two members go on reaching both. Each partial healing
// mends about half of the links. Such a partition may leave nobody able to serve, so its silence counts from its end.
func (d *deployment) partitionAtRandom(partialHealings int) {
	members := d.backend.members(d.servers...)
	shuffle(d, members)
	members = members[d.rand.IntN(3):]
	border := 1 + d.rand.IntN(len(members)-1)
	links := rig.Between(members[:border], members[border:])
	d.network.Cut(links)
	// It may end before, during or after the failover that it causes.
	time.Sleep(d.downAfter/2 + time.Duration(d.rand.IntN(4000))*time.Millisecond)
	for range partialHealings {
		shuffle(d, links)
		links = links[:(len(links)+1)/2]
		d.network.Cut(links)
		d.linger()
	}
	d.network.Heal()
	d.prober.restart()
}

func shuffle[T any](d *deployment, all []T) {
	d.rand.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
}
