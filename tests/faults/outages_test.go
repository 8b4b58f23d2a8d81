package faults

import (
	"slices"
	"time"

	"github.com/tenure-dev/tenure/internal/engine/insync"
	"github.com/tenure-dev/tenure/tests/rig"
)

// outages take nodes away from a deployment in the default mode. Nothing is brought back until service has resumed
// without it.
var outages = []fault{
	{"primary killed", func(d *deployment) { d.lose(d.anyPrimary()) }},
	{"replica killed", func(d *deployment) { d.lose(d.replicaOf(d.anyPrimary())) }},
	{"primary paused", func(d *deployment) { d.freeze(d.anyPrimary()) }},
	{"replica paused", func(d *deployment) { d.freeze(d.replicaOf(d.anyPrimary())) }},
	{"primary's host lost", func(d *deployment) {
		primary := d.anyPrimary()
		d.lose(primary, d.neighbour(primary))
	}},
	{"replica's host lost", func(d *deployment) {
		primary := d.anyPrimary()
		d.lose(d.replicaOf(primary), d.neighbour(primary))
	}},
	{"primary restarted at once", func(d *deployment) { d.anyPrimary().Restart() }},
	{"planned failover", func(d *deployment) { d.backend.group.HandOver(d.shard()) }},
}

func (d *deployment) anyPrimary() *rig.Redis { return d.backend.group.Primary(d.shard()) }

func (d *deployment) replicaOf(primary *rig.Redis) *rig.Redis {
	return pick(d, d.backend.group.Replicas(primary))
}

// neighbour picks what shares a host with a node of this primary's shard: a sentinel, or another shard's replica.
func (d *deployment) neighbour(primary *rig.Redis) *rig.Redis {
	if d.backend.sentinel != nil {
		return pick(d, d.backend.sentinels())
	}
	return d.replicaOf(pick(d, without(d.backend.primaries(), primary)))
}

func (d *deployment) lose(processes ...*rig.Redis) {
	for _, p := range processes {
		p.Kill()
	}
	d.endure()
	for _, p := range processes {
		if slices.Contains(d.backend.sentinels(), p) {
			d.backend.sentinel.RestartSentinel(p)
		} else {
			p.Restart()
		}
	}
}

func (d *deployment) freeze(node *rig.Redis) {
	node.Pause()
	d.endure()
	node.Resume()
}

// endure requires service to resume while the fault lasts. Now and then it lets the fault outlast the first waiver.
func (d *deployment) endure() {
	d.prober.awaitAnswers()
	d.linger()
	if d.rand.IntN(6) == 0 {
		time.Sleep(insync.WaiverLife)
	}
	d.prober.awaitAnswers()
}

func without[T comparable](all []T, these ...T) []T {
	return slices.DeleteFunc(slices.Clone(all), func(one T) bool { return slices.Contains(these, one) })
}
