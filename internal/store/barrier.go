package store

import (
	"math/rand/v2"

	"github.com/redis/go-redis/v9"
)

// This file has the commands that surround a pipeline's scripts, and decide whether their answers can be believed.

// queueGuard starts the pipeline with a write that changes nothing. A replica refuses it, so its stale reads are not
// believed, and READONLY on a first command makes the library drop the connection and resolve the address again. A
// Cluster's replicas redirect by themselves.
func (n *node) queueGuard(pipe redis.Pipeliner) (result func() error) {
	if n.store.cluster != nil {
		return func() error { return nil }
	}
	cmd := pipe.Do(n.life, "pexpireat", Partition(0).Key("barrier"), 1, "gt")
	return func() error {
		if redis.IsReadOnlyError(cmd.Err()) {
			n.misled.Store(true)
		}
		return cmd.Err()
	}
}

// barrierScript gives WAIT something to wait for: from Redis 7.2 it returns at once on a connection that wrote
// nothing. The first line lets it run when memory is full.
const barrierScript = `redis.call('PEXPIREAT', KEYS[1], 1, 'GT') redis.call('SET', KEYS[1], '') return redis.call('DEL', KEYS[1])`

// queueBarrier ends the pipeline with a write and a WAIT. Replication is ordered, so a replica that has that write
// also has all that the pipeline's scripts wrote or read.
func (n *node) queueBarrier(pipe redis.Pipeliner, first *job) (result func() error) {
	want := n.store.minReplicas
	if want == 0 {
		return func() error { return nil }
	}
	var home Partition
	if n.store.cluster != nil {
		home = n.ownPartition(first.partition)
		n.barrierHome.Store(uint32(home))
		pipe.Do(n.life, "asking")
	}
	write := pipe.Eval(n.life, barrierScript, []string{home.Key("barrier")})
	wait := pipe.Do(n.life, "wait", want, max((n.store.config.Timeout/2).Milliseconds(), 1))
	return func() error {
		if _, redirected := redirection(write.Err()); redirected {
			n.barrierHome.Store(rand.Uint32N(Partitions))
			return errBarrierMoved
		}
		if err := write.Err(); err != nil {
			return err
		}
		have, err := wait.Int()
		if err == nil && have < want {
			return tooFewReplicas(have, want)
		}
		return err
	}
}

// ownPartition finds a partition that this node serves, beginning at the barrier's last. The callers' own partitions
// will not do: while one moves, the barrier's key is already elsewhere. Only a node that serves none yet falls back on
// the one that it is importing.
func (n *node) ownPartition(importing Partition) Partition {
	for i := range Partition(Partitions) {
		if p := (Partition(n.barrierHome.Load()) + i) % Partitions; n.serves(p) {
			return p
		}
	}
	return importing
}

// redial makes the next pipeline resolve the primary's address again. A primary without its replicas may have been
// replaced, and nothing else would end a healthy connection to it. The library has no call that drops a connection,
// but does so on this error.
func (n *node) redial() {
	n.misled.Store(true)
	for range n.client.PoolStats().IdleConns {
		if !fromRedis(n.client.Eval(n.life, `return redis.error_reply('READONLY reconnecting')`, nil).Err()) {
			return
		}
	}
}
