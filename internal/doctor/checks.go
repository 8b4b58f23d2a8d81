package doctor

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tenure-dev/tenure/internal/store"
)

// note adds a finding to a list, once however many shards share it.
func note(list *[]Finding, fix, format string, args ...any) {
	if f := (Finding{What: fmt.Sprintf(format, args...), Fix: fix}); !slices.Contains(*list, f) {
		*list = append(*list, f)
	}
}

func (d *doctor) checkShard(sh shard) {
	if sh.primary.err != nil {
		note(&d.Problems, "Bring it back, or fail over.", "The primary %s did not answer: %s.", sh.primary.address, store.Detail(sh.primary.err))
	} else {
		d.checkRole(sh.primary)
		d.checkReplicas(sh)
	}
	if d.minReplicas > 0 && !d.promotesFreshest(sh) {
		note(&d.Warnings, "Give all the same replica-priority.",
			"The replicas differ in priority, so a failover can promote one that lacks acknowledged writes.")
	}
	for _, replica := range sh.replicas {
		if replica.err != nil {
			note(&d.Warnings, "If it is down, bring it back. If it is only out of reach, check its settings and clock yourself.",
				"The replica %s did not answer: %s.", replica.address, store.Detail(replica.err))
		}
	}
	for _, m := range sh.members() {
		if m.err == nil {
			d.checkVersion(m)
			d.checkEviction(m)
			d.checkPersistence(m, sh)
			d.checkClock(m, sh.primary)
			d.checkRights(m)
		}
	}
}

func (d *doctor) checkRole(m member) {
	if m.isReplica {
		note(&d.Problems, "Name the primary in --redis.", "%s is a replica, and takes no writes.", m.address)
	}
	if d.Topology != "Cluster" && m.clusterSize != "" && m.clusterSize != "1" {
		note(&d.Problems, "Begin the URL with redis+cluster://.", "%s is one node of a Cluster.", m.address)
	}
}

func (d *doctor) checkReplicas(sh shard) {
	n, count := d.minReplicas, len(sh.replicas)
	waitForAll := fmt.Sprintf("Set --min-replicas %d. Writes then stop while any node is down.", max(count, 1))
	switch {
	case sh.countUnknown:
		note(&d.Warnings, "Allow INFO or ROLE, and on a Cluster CLUSTER NODES, or set --min-replicas to the number that you know of.",
			"Redis would not list its replicas, so the row named is the weakest that is possible.")
	case d.config.MinReplicas == nil && (count > 0 || d.Topology == "Sentinel"):
		note(&d.Problems, waitForAll, "Redis can fail over and --min-replicas is not set, so tenure serve refuses to start.")
	case len(sh.primary.online) < n:
		note(&d.Problems, "Bring a replica back or add one, or lower --min-replicas.",
			"%s has %d of the %d replicas that --min-replicas asks for, so its calls fail.", sh.primary.address, len(sh.primary.online), n)
	case n == 0 && count > 0:
		note(&d.Warnings, waitForAll, "No answer waits for a replica, so a failover can grant a lock twice or revive a spent token.")
	case n < count:
		note(&d.Warnings, waitForAll, "Answers wait for %d of %d replicas, so a paused primary that wakes can grant a lock twice.", n, count)
	case n > 0 && d.Topology == "standalone":
		note(&d.Warnings, "Make sure that no other can be promoted.", "A standalone primary lists only the replicas that are connected now.")
	}
}

func (d *doctor) checkVersion(m member) {
	major, _, _ := strings.Cut(m.version, ".")
	if n, err := strconv.Atoi(major); err != nil {
		note(&d.Warnings, "Allow INFO, or make sure that it is 7.0 or later.", "%s would not tell its version.", m.address)
	} else if n < 7 {
		note(&d.Problems, "Upgrade it to 7.0 or later.", "%s runs %s %s.", m.address, m.product, m.version)
	}
}

func (d *doctor) checkEviction(m member) {
	list := &d.Problems
	if d.config.AllowEviction {
		list = &d.Warnings
	}
	if m.eviction == "" {
		note(&d.Warnings, "Allow INFO, or make sure that it is noeviction.", "%s would not tell its maxmemory-policy.", m.address)
	} else if !neverEvicts(m) {
		note(list, "Set maxmemory-policy noeviction.",
			"%s has maxmemory-policy %s, which evicts live locks when memory is full.", m.address, m.eviction)
	}
}

func (d *doctor) checkPersistence(m member, sh shard) {
	loss := "a restart forgets acknowledged writes"
	if len(sh.replicas) > 0 {
		loss = "if it is the primary and restarts before a failover, its replicas forget acknowledged writes too"
	}
	switch {
	case durable(m):
	case m.appendOnly != "no" && m.appendFsync == "":
		note(&d.Warnings, "Allow CONFIG GET, or make sure of appendonly yes and appendfsync always.",
			"%s would not tell how it saves, so it counts as not durable.", m.address)
	case m.appendOnly == "yes" && m.appendFsync == "always":
		note(&d.Warnings, "Set no-appendfsync-on-rewrite no.", "%s does not sync while it rewrites its log, and then %s.", m.address, loss)
	default:
		note(&d.Warnings, "Set appendonly yes and appendfsync always.", "%s does not save each write: %s.", m.address, loss)
	}
}

const fixClocks = "Keep the clocks in step with NTP, set to slew and not to step."

func (d *doctor) checkShardClock(primary, other member) {
	if gap := clockGap(primary, other); gap != 0 {
		note(&d.Warnings, fixClocks, "The clocks of the primaries %s and %s differ by %s, so a lease can end early when its slot moves.",
			other.address, primary.address, gap.Abs())
	}
}

func (d *doctor) checkClock(m, primary member) {
	switch gap := clockGap(m, primary); {
	case gap > 0:
		note(&d.Warnings, fixClocks, "The clock of %s is %s ahead of its primary's, so after a failover leases end early.", m.address, gap)
	case gap < 0:
		note(&d.Warnings, fixClocks, "The clock of %s is %s behind its primary's, so a failover that loses data can lower fences.", m.address, -gap)
	case m.offset.Abs() > time.Second+m.offsetError:
		note(&d.Warnings, fixClocks, "The clock of %s differs from this machine's by %s. A step forward ends leases early.",
			m.address, m.offset.Abs().Round(time.Millisecond))
	}
}

func (d *doctor) checkRights(m member) {
	if len(m.denied) > 0 {
		note(&d.Problems, "Allow each of them, on the keys ~tenure:v1:* and the channel &tenure:v1:wake.",
			"The ACL of %s denies %s.", m.address, strings.Join(m.denied, ", "))
	}
}
