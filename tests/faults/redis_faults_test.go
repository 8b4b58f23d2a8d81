package faults

import (
	"fmt"
	"slices"
	"time"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/tests/rig"
)

var redisRestarted = fault{"Redis killed and restarted", func(d *deployment) {
	d.backend.node.Kill()
	d.linger()
	d.backend.node.Restart()
}}

var redisPaused = fault{"Redis paused", func(d *deployment) { d.pause(d.backend.node.Process) }}

var primaryKilled = fault{"primary killed", func(d *deployment) {
	d.replacePrimary((*rig.Redis).Kill, (*rig.Redis).Restart)
}}

var primaryPaused = fault{"primary paused", func(d *deployment) {
	d.replacePrimary((*rig.Redis).Pause, (*rig.Redis).Resume)
}}

// The group does not notice that replication has stopped, so the failover is forced, with the old primary still serving.
var primaryCutOff = fault{"primary cut off", func(d *deployment) {
	group, shard := d.backend.group, d.shard()
	old := group.Primary(shard)
	group.CutOff(old)
	d.linger()
	group.Failover(shard)
	group.Heal(old)
	group.WaitWhole()
}}

var replicaKilled = fault{"replica killed", func(d *deployment) {
	group := d.backend.group
	replica := pick(d, group.Replicas(group.Primary(d.shard())))
	replica.Kill()
	d.linger()
	replica.Restart()
	group.WaitWhole()
}}

// The slots are those of keys that the clients will soon come back to, and they stay half moved for a while.
var slotsMoved = fault{"slots moved", func(d *deployment) {
	cluster := d.backend.cluster
	to := cluster.Primary(d.shard())
	var moves []*rig.SlotMove
	for _, key := range d.recentPartitions(32) {
		if cluster.Primary(key) != to {
			move := cluster.BeginMove(key, to)
			move.MoveKeys(d.rand.IntN(3))
			moves = append(moves, move)
		}
	}
	d.linger()
	for _, move := range moves {
		move.Finish()
	}
	cluster.WaitWhole()
}}

// recentPartitions returns a key in each of up to n partitions that calls used in the last seconds.
func (d *deployment) recentPartitions(n int) []string {
	d.read()
	since := d.calls[len(d.calls)-1].End.Add(-3 * time.Second)
	var keys []string
	for _, c := range d.calls {
		if c.End < since {
			continue
		}
		if key := store.Namespace("default").Locate(c.Key).Partition.Key(""); len(keys) < n && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

// shard returns a key that picks a shard at random.
func (d *deployment) shard() string { return fmt.Sprint(d.rand.Int()) }

// replacePrimary brings the old primary back only when the group has replaced it. One that restarts empty before then
// empties its replicas too, which no configuration survives.
func (d *deployment) replacePrimary(stop, bringBack func(*rig.Redis)) {
	group, shard := d.backend.group, d.shard()
	old := group.Primary(shard)
	stop(old)
	group.Primary(shard)
	d.linger()
	bringBack(old)
	group.WaitWhole()
}
