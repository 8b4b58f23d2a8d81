package doctor

import (
	"fmt"
	"strconv"

	"github.com/tenure-dev/tenure/internal/engine"
)

// checker has the one set of checks, which the doctor and every server run. This file has those of a shard as a whole.
type checker struct {
	survey
	Settings
	findings findings
	// cannotConfirm says that the mode needs somebody to confirm the primary, and there is nobody.
	cannotConfirm bool
}

func check(s survey, settings Settings) *checker {
	c := &checker{survey: s, Settings: settings}
	for _, sh := range s.shards {
		if sh.primary.err == nil {
			c.checkRole(sh.primary)
		}
		for _, m := range sh.members() {
			c.checkMember(m, sh)
		}
		c.checkTopology(sh)
		if sh.primary.err == nil {
			c.checkReplicas(sh)
		}
		c.checkShardClock(sh.primary, s.shards[0].primary)
	}
	return c
}

func (c *checker) note(m member, severity severity, what, fix string) {
	c.findings.add(m, finding{Finding: Finding{What: what, Fix: fix}, severity: severity})
}

func (c *checker) noteOutage(m member, severity severity, what, fix string) {
	c.findings.add(m, finding{Finding: Finding{What: what, Fix: fix}, severity: severity, outage: true})
}

func (c *checker) checkRole(m member) {
	if c.topology != engine.Cluster && m.inCluster && m.clusterSize != "1" {
		c.note(m, refusal, "NODES is one node of a Cluster.", "Begin the URL with redis+cluster://.")
	}
	// Sentinels and Clusters name a replica for a moment during a failover.
	if m.isReplica && c.topology == engine.Standalone {
		c.note(m, refusal, "NODES is a replica.", "Name the primary in the URL.")
	}
}

// checkTopology finds out whether anybody can confirm the primary, as in-sync acknowledgement needs.
func (c *checker) checkTopology(sh shard) {
	if !c.restsOnReplicas() {
		return
	}
	const risk = ", so a failover could grant a lock twice or revive a spent token."
	refuse := func(what, fix string) {
		c.cannotConfirm = true
		accept := fmt.Sprintf("Or choose %s, which loses nothing but stops while a node is down, or accept the risk with %s.",
			c.flag("min-replicas", strconv.Itoa(max(sh.count(), 1))), c.flag("acks", "none"))
		c.findings.add(sh.primary, finding{Finding: Finding{what + risk, fix, accept}, severity: refusal})
	}
	mayFailOver := c.Acks == engine.AcksInSync || sh.count() > 0
	switch majority := sh.listed.Sentinels/2 + 1; {
	case c.topology == engine.Standalone && c.Acks == engine.AcksInSync:
		refuse("NODES is a single address, with nobody to ask who the primary is", "Give a redis+sentinel:// or redis+cluster:// URL.")
	case c.topology == engine.Standalone && mayFailOver && c.MinReplicas == nil:
		refuse("NODES has replicas, and behind a single address nobody can say which is the primary",
			"Give a redis+sentinel:// or redis+cluster:// URL, or "+c.flag("acks", "store")+" for a service that is durable by itself.")
	case c.topology == engine.Cluster && mayFailOver && len(c.shards) < 3:
		refuse("This Cluster has too few primaries to confirm one by a majority", "Give it three or more primaries.")
	case c.topology == engine.Sentinel && sh.listed.Quorum < majority:
		refuse(fmt.Sprintf("The sentinels' quorum is %d of %d, and a minority can start a failover", sh.listed.Quorum, sh.listed.Sentinels),
			fmt.Sprintf("Run on each sentinel: SENTINEL SET NAME quorum %d. If some are gone for good, run SENTINEL RESET NAME instead.", majority))
	}
}

func (c *checker) checkReplicas(sh shard) {
	m, count := sh.primary, sh.count()
	least, waitForAll := c.Least(c.topology, count), "Set "+c.flag("min-replicas", strconv.Itoa(max(count, 1)))+". Writes then stop while any node is down."
	switch {
	case m.onlineKnown && len(m.online) < least:
		c.noteOutage(m, problem, fmt.Sprintf("NODES has %d of the %d replicas that every answer needs, so its calls fail.", len(m.online), least),
			"Bring a replica back or add one, or lower "+c.flag("min-replicas", "NUMBER")+".")
	case !c.thorough:
	case !sh.countKnown(c.topology):
		c.note(m, warning, "Redis would not list its replicas, so the row named is the weakest that is possible.",
			"Allow INFO or ROLE, and on a Cluster CLUSTER NODES.")
	case c.InSync(c.topology):
		c.checkInSync(sh)
	case c.Acks == engine.AcksStore:
		c.note(m, warning, "Answers wait only for the primary, so every promise rests on the service being durable by itself.",
			"Make sure that its provider promises that, through a failover too.")
	case least == 0 && count > 0:
		c.note(m, warning, "No answer waits for a replica, so a failover can grant a lock twice or revive a spent token.", waitForAll)
	case least < count:
		c.note(m, warning, fmt.Sprintf("Answers wait for %d of %d replicas, so a paused primary that wakes can grant a lock twice.", least, count), waitForAll)
	case least > 0 && c.topology == engine.Standalone:
		c.note(m, warning, "A standalone primary lists only the replicas that are connected now.", "Make sure that no other can be promoted.")
	}
	if c.thorough && least > 0 && !c.promotesFreshest(sh) {
		c.note(m, warning, "Some replicas are preferred in a failover, which can then promote one that lacks acknowledged writes.",
			"Give all the same replica-priority, and set cluster-replica-no-failover no.")
	}
}

func (c *checker) checkInSync(sh shard) {
	const reset = " If it is gone for good, run SENTINEL RESET NAME on each sentinel in turn, or CLUSTER FORGET on each node."
	m := sh.primary
	if !sh.whole() {
		c.note(m, warning, fmt.Sprintf("The shard of NODES is not whole: %d of its %d replicas keep up. Servers waive the others, and a failover now could lose writes.",
			m.keepingUp, sh.count()), "Bring the missing node back."+reset)
	}
	if sh.count() == 0 && c.Acks == engine.AcksInSync {
		c.note(m, warning, "NODES has no replica, so nothing but its own settings keeps its writes.", "Add a replica.")
	}
	if sh.count() > 0 && !canFailOver(sh) && sh.whole() {
		c.note(m, warning, "No replica of NODES may be promoted, so its calls fail for as long as it is down.",
			"Set a replica-priority above 0, and cluster-replica-no-failover no.")
	}
	for _, node := range sh.members() {
		if node.delaysSync && c.Least(c.topology, sh.count()) > 0 {
			c.findings.add(node, finding{severity: warning, configSet: "repl-diskless-sync-delay 0", Finding: Finding{
				What: "After a restart as the primary, NODES would wait before it syncs its replicas, and no call is answered until one has synced.",
			}})
		}
	}
	if sh.listed.Unlisted > 0 {
		c.note(m, warning, "The sentinels do not list every replica of NODES. Answers wait for the hidden ones too, since those can be promoted.",
			"Set replica-announced yes.")
	}
	if sh.listed.Answering < sh.listed.Sentinels {
		c.note(m, warning, fmt.Sprintf("Only %d of the %d known sentinels answer. A silent replica is waived 2 s later, and not at all without a majority.",
			sh.listed.Answering, sh.listed.Sentinels), "Bring the missing sentinel back."+reset)
	}
}
