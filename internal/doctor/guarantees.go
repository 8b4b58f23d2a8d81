package doctor

import (
	"slices"
	"time"

	"github.com/tenure-dev/tenure/internal/engine"
)

// The rows of the failover table in docs/guarantees.md.
const (
	rowInSync        = "in-sync replicas"
	rowSingleDurable = "single durable node"
	rowDurableStore  = "durable store"
	rowEveryReplica  = "every replica"
	rowSomeReplicas  = "some replicas"
	rowNoAck         = "no acknowledgement"
)

// Guarantee is a promise, and whether the deployment is known to keep it now.
type Guarantee struct {
	// Name is "restart", "killed_primary", "paused_primary", "failover", "full_memory" or "rising_fences".
	Name    string `json:"name"`
	Promise string `json:"promise"`
	Holds   bool   `json:"holds"`
}

func (c *checker) row() string {
	switch {
	case c.InSync(c.topology) && slices.ContainsFunc(c.shards, func(sh shard) bool { return sh.count() > 0 }):
		return rowInSync
	case c.Acks == engine.AcksStore:
		return rowDurableStore
	case c.minReplicas() > 0 && every(c.shards, c.waitsForAll):
		return rowEveryReplica
	case c.minReplicas() > 0:
		return rowSomeReplicas
	case every(c.shards, c.waitsForAll) && c.everyMember(durable):
		return rowSingleDurable
	}
	return rowNoAck
}

func (c *checker) guarantees() []Guarantee {
	const kept = "Acknowledged writes survive "
	row := c.row()
	list := []Guarantee{{"restart", kept + "a crash and restart", row != rowNoAck && c.everyMember(durable)}}
	killed, paused := c.minReplicas() > 0 && every(c.shards, c.promotesFreshest), row == rowEveryReplica
	if row == rowInSync {
		killed = every(c.shards, shard.whole) && !c.cannotConfirm
		paused = killed
	}
	// With no replica there is no failover to survive.
	if row == rowInSync || c.minReplicas() > 0 || !every(c.shards, c.waitsForAll) {
		list = append(list,
			Guarantee{"killed_primary", kept + "the failover of a killed primary", killed},
			Guarantee{"paused_primary", kept + "the failover of a paused or cut-off primary", paused})
	}
	if row == rowInSync {
		list = append(list, Guarantee{"failover", "Service goes on without any one node", killed && every(c.shards, c.outlivesAnyNode)})
	}
	list = append(list,
		Guarantee{"full_memory", "Live records survive full memory", c.everyMember(func(m member) bool { return neverEvicts(m) && m.maxMemory > 0 })},
		Guarantee{"rising_fences", "Fences rise even after data is lost", every(c.shards, clocksAgree)})
	// Nothing holds where a server lacks a command that all its calls need.
	for i := range list {
		list[i].Holds = list[i].Holds && c.everyMember(func(m member) bool { return len(m.missingVital) == 0 })
	}
	return list
}

func (c *checker) waitsForAll(sh shard) bool {
	return sh.countKnown(c.topology) && sh.count() <= c.minReplicas()
}

// promotesFreshest reports whether a failover picks a replica that acknowledged. A sentinel goes by priority first.
func (c *checker) promotesFreshest(sh shard) bool {
	if c.InSync(c.topology) || c.waitsForAll(sh) {
		return true
	}
	priorities := map[string]bool{}
	for _, replica := range sh.replicas {
		if replica.noFailover {
			return false
		}
		priorities[replica.priority] = true
	}
	delete(priorities, "")
	return c.topology == engine.Cluster || len(priorities) < 2
}

func (c *checker) outlivesAnyNode(sh shard) bool {
	voters := sh.listed
	spareVoter := c.topology == engine.Cluster || voters.Answering > max(voters.Quorum, voters.Sentinels/2+1)
	return canFailOver(sh) && spareVoter && sh.count() > c.Least(c.topology, sh.count())
}

func canFailOver(sh shard) bool {
	return slices.ContainsFunc(sh.replicas, func(m member) bool { return m.err == nil && !m.noFailover })
}

func durable(m member) bool {
	return m.appendOnly == "yes" && m.appendFsync == "always" && !m.pausesFsync
}

func neverEvicts(m member) bool { return m.eviction == "noeviction" }

// clockTolerance is far less than a failover takes, so a successor's clock has passed the last fence by then.
const clockTolerance = 100 * time.Millisecond

func clocksAgree(sh shard) bool {
	return every(sh.members(), func(m member) bool { return m.offsetError > 0 && clockGap(m, sh.primary) == 0 })
}

// clockGap is how far a's clock is ahead of b's, or 0 unless that is certainly more than the tolerance.
func clockGap(a, b member) time.Duration {
	gap := a.offset - b.offset
	if a.offsetError == 0 || b.offsetError == 0 || gap.Abs() <= clockTolerance+a.offsetError+b.offsetError {
		return 0
	}
	return gap.Round(time.Millisecond)
}

func (c *checker) everyMember(ok func(member) bool) bool {
	return every(c.shards, func(sh shard) bool { return every(sh.members(), ok) })
}

func every[T any](items []T, ok func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !ok(item) })
}
