package engine

import (
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/tenure-dev/tenure/internal/store"
)

// The barrier's key exists only inside barrierScript.
var barrierKind = store.NewTransientKind("barrier")

// barrierScript gives WAIT something to wait for: from Redis 7.2, WAIT returns at once on a connection that wrote
// nothing. Its first command lets it run when Redis is out of memory.
const barrierScript = `redis.call('PEXPIREAT', KEYS[1], 1, 'GT') redis.call('SET', KEYS[1], '') return redis.call('DEL', KEYS[1])`

var errBarrierMoved = errors.New("a slot is moving")

// checks are the commands around one pipeline's scripts that show whether the scripts' answers can be believed.
type checks struct {
	node *node
	// guard opens the pipeline with a write that changes nothing. A former primary that has become a replica refuses it,
	// so its stale reads are not believed. A Cluster needs none, because its replicas redirect by themselves.
	guard *command
	// barrier and wait close the pipeline with a write and a WAIT. Replication is ordered, so a replica that has that
	// write also has everything that the scripts wrote or read. Both are nil if no replica has to acknowledge.
	barrier, wait *command
	required      int
}

// requiredAcks is how many replicas must acknowledge a pipeline that leaves now.
func (n *node) requiredAcks() int { return n.engine.config.MinReplicas }

// newChecks is given the partition of one of the pipeline's calls.
func (n *node) newChecks(p store.Partition) checks {
	c, home := checks{node: n, required: n.requiredAcks()}, store.Partition(0)
	if n.engine.topology != Cluster {
		c.guard = newCommand("pexpireat", home.Key(barrierKind), 1, "gt")
	} else if c.required > 0 {
		home = n.ownPartition(p)
	}
	if c.required > 0 {
		c.barrier = newCommand("eval", barrierScript, 1, home.Key(barrierKind))
		c.wait = newCommand("wait", c.required, max((n.engine.config.Timeout/2).Milliseconds(), 1))
	}
	return c
}

func (c checks) appendOpening(commands []*command) []*command {
	if c.guard == nil {
		return commands
	}
	return append(commands, c.guard)
}

func (c checks) appendClosing(commands []*command) []*command {
	if c.barrier == nil {
		return commands
	}
	if c.node.engine.topology == Cluster {
		commands = append(commands, newCommand("asking"))
	}
	return append(commands, c.barrier, c.wait)
}

// doubt is nil if the pipeline's answers may be given to their callers.
func (c checks) doubt() error {
	if c.guard != nil && c.guard.err != nil {
		return c.guard.err
	}
	if c.barrier == nil {
		return nil
	}
	if _, redirected := redirection(c.barrier.err); redirected {
		c.node.barrierHome.Store(rand.Uint32N(store.Partitions))
		return errBarrierMoved
	}
	if c.barrier.err != nil {
		return c.barrier.err
	}
	have, _ := c.wait.value.(int64)
	if c.wait.err == nil && int(have) < c.required {
		return fmt.Errorf("%w: %d of the %d required", store.ErrTooFewReplicas, have, c.required)
	}
	return c.wait.err
}

// ownPartition finds a partition that this node of a Cluster serves, beginning with the one that the barrier last used.
// The calls' own partitions will not do: while one moves, the barrier's key is already elsewhere. Only a node that
// serves none yet falls back on the one that it is importing.
func (n *node) ownPartition(importing store.Partition) store.Partition {
	for i := range store.Partition(store.Partitions) {
		if p := (store.Partition(n.barrierHome.Load()) + i) % store.Partitions; n.serves(p) {
			n.barrierHome.Store(uint32(p))
			return p
		}
	}
	return importing % store.Partitions
}
