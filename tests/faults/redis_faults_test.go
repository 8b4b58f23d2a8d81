package faults

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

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
	primaries := cluster.Primaries()
	first := d.rand.IntN(len(primaries))
	from, to := primaries[first], primaries[(first+1)%len(primaries)]

	keys := map[int]string{}
	rig.Eventually(d.t, "slots that are in use", func() bool {
		for _, key := range d.recentKeys(from) {
			if len(keys) < movedSlots {
				keys[cluster.Slot(key)] = key
			}
		}
		return len(keys) >= movedSlots/4
	})
	var moves []*rig.SlotMove
	for slot, key := range keys {
		move := cluster.BeginMove(key, to)
		move.MoveKeys(slot % 4)
		moves = append(moves, move)
	}
	d.linger()
	for _, move := range moves {
		move.Finish()
	}
	cluster.WaitWhole()
}}

const movedSlots = 24

// recentKeys samples the keys that were used in the last three seconds.
func (d *deployment) recentKeys(node *rig.Redis) []string {
	ctx, picks, ages := d.t.Context(), node.Client.Pipeline(), node.Client.Pipeline()
	for range 500 {
		picks.RandomKey(ctx)
	}
	// A key that has gone meanwhile is an error, and is left out.
	picked, _ := picks.Exec(ctx)
	sample := map[string]*redis.DurationCmd{}
	for _, pick := range picked {
		key := pick.(*redis.StringCmd).Val()
		sample[key] = ages.ObjectIdleTime(ctx, key)
	}
	_, _ = ages.Exec(ctx)
	maps.DeleteFunc(sample, func(_ string, age *redis.DurationCmd) bool { return age.Err() != nil || age.Val() > 3*time.Second })
	return slices.Collect(maps.Keys(sample))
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
