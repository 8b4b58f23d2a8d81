package faults

import (
	"fmt"

	"github.com/tenure-dev/tenure/tests/rig"
)

var redisRestarted = fault{"Redis killed and restarted", func(d *deployment) {
	d.store.node.Kill()
	d.linger()
	d.store.node.Restart()
}}

var redisPaused = fault{"Redis paused", func(d *deployment) { d.pause(d.store.node.Process) }}

var primaryKilled = fault{"primary killed", func(d *deployment) {
	d.replacePrimary((*rig.Redis).Kill, (*rig.Redis).Restart)
}}

var primaryPaused = fault{"primary paused", func(d *deployment) {
	d.replacePrimary((*rig.Redis).Pause, (*rig.Redis).Resume)
}}

// The group does not notice that replication has stopped, so the failover is forced, with the old primary still serving.
var primaryCutOff = fault{"primary cut off", func(d *deployment) {
	group, shard := d.store.group, d.shard()
	old := group.Primary(shard)
	group.CutOff(old)
	d.linger()
	group.Failover(shard)
	group.Heal(old)
	group.WaitWhole()
}}

var replicaKilled = fault{"replica killed", func(d *deployment) {
	group := d.store.group
	replica := pick(d, group.Replicas(group.Primary(d.shard())))
	replica.Kill()
	d.linger()
	replica.Restart()
	group.WaitWhole()
}}

// An eighth of the partitions stay half moved for a while, so that many calls meet a slot in that state.
var slotsMoved = fault{"slots moved", func(d *deployment) {
	cluster := d.store.cluster
	to := cluster.Primary(d.shard())
	moves := map[int]*rig.SlotMove{}
	for _, partition := range d.rand.Perm(partitions)[:partitions/8] {
		key := fmt.Sprintf("{%d}", partition)
		if slot := cluster.Slot(key); moves[slot] == nil && cluster.Primary(key) != to {
			moves[slot] = cluster.BeginMove(key, to)
			moves[slot].MoveKeys(1)
		}
	}
	d.linger()
	for _, move := range moves {
		move.Finish()
	}
	cluster.WaitWhole()
}}

const partitions = 1024

// shard returns a key that picks a shard at random.
func (d *deployment) shard() string { return fmt.Sprint(d.rand.Int()) }

// replacePrimary brings the old primary back only when the group has replaced it. One that restarts empty before then
// empties its replicas too, which no configuration survives.
func (d *deployment) replacePrimary(stop, bringBack func(*rig.Redis)) {
	group, shard := d.store.group, d.shard()
	old := group.Primary(shard)
	stop(old)
	group.Primary(shard)
	d.linger()
	bringBack(old)
	group.WaitWhole()
}
