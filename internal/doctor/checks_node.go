package doctor

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tenure-dev/tenure/internal/engine"
	"github.com/tenure-dev/tenure/internal/store"
)

func (c *checker) checkMember(m member, sh shard) {
	switch {
	case m.err != nil && m.servesCalls:
		c.noteOutage(m, problem, "The primary NODES did not answer: "+store.Detail(m.err)+".", "Bring it back, or fail over.")
	case m.err != nil:
		c.noteOutage(m, warning, "The replica NODES did not answer: "+store.Detail(m.err)+".",
			"If it is down, bring it back. If it is only out of reach, check its settings and clock yourself.")
	default:
		c.checkVersion(m)
		c.checkEviction(m)
		c.checkRights(m)
		c.checkPersistence(m, sh)
		if c.thorough {
			c.checkMemory(m)
			c.checkWrites(m)
			c.checkClock(m, sh.primary)
		}
	}
}

// weigh lowers a finding on a node that no server looks at in this mode, so that the doctor agrees with the servers.
func (c *checker) weigh(m member, s severity) severity {
	if m.servesCalls || c.restsOnReplicas() {
		return s
	}
	return min(s, problem)
}

func (c *checker) checkVersion(m member) {
	major, _, _ := strings.Cut(m.version, ".")
	if n, err := strconv.Atoi(major); err != nil && c.thorough {
		c.note(m, warning, "NODES would not tell its version.", "Allow INFO, or make sure that it is 7.0 or later.")
	} else if err == nil && n < 7 {
		c.note(m, c.weigh(m, refusal), "NODES runs "+m.product+" "+m.version+", and Tenure needs 7.0 or later.", "Upgrade it.")
	}
}

func (c *checker) checkEviction(m member) {
	if m.eviction == "" {
		c.note(m, warning, "NODES would not tell its maxmemory-policy.", "Allow INFO, or make sure that it is noeviction.")
	}
	if m.eviction == "" || neverEvicts(m) || c.AllowEviction && !c.thorough {
		return
	}
	f := finding{severity: c.weigh(m, danger), configSet: "maxmemory-policy noeviction", Finding: Finding{
		What:   "Redis at NODES has maxmemory-policy " + m.eviction + ", which evicts live records when memory is full, so that a lock is granted twice.",
		Accept: "Or accept the risk with --allow-eviction.",
	}}
	if c.AllowEviction {
		f.severity, f.Accept = warning, ""
	} else if c.Recipe != "" {
		f.Accept = "Only a Redis that serves the cache alone may evict."
	}
	c.findings.add(m, f)
}

func (c *checker) checkRights(m member) {
	const fix = "Allow each of them, on the keys ~tenure:v1:* and the channel &tenure:v1:wake, and do not rename them."
	if len(m.missingVital) > 0 {
		c.note(m, c.weigh(m, refusal), "NODES denies "+strings.Join(m.missingVital, ", ")+".", fix)
	}
	if len(m.missingOthers) > 0 {
		c.note(m, problem, "NODES denies "+strings.Join(m.missingOthers, ", ")+".", fix)
	}
}

func (c *checker) checkPersistence(m member, sh shard) {
	required := c.Acks == engine.AcksAuto
	if durable(m) || !required && (!c.thorough || c.Acks == engine.AcksStore) {
		return
	}
	f := finding{severity: danger, configSet: "appendonly yes appendfsync always no-appendfsync-on-rewrite no", Finding: Finding{
		What:   "Redis at NODES does not sync each write to disk, so one crash could issue an ID twice, spend a token twice or revive a revoked session.",
		Accept: "Or accept the risk with " + c.flag("acks", "none") + ".",
	}}
	if sh.count() > 0 {
		f.What += " Replicas do not prevent that: they copy a primary that restarts before a failover."
	}
	if m.appendOnly != "no" && m.appendFsync == "" {
		f = finding{severity: refusal, Finding: Finding{
			What:   "Redis at NODES would not tell how it saves, and unless it syncs each write, one crash could issue an ID twice or spend a token twice.",
			Fix:    "Let Tenure's user read that, with: ACL SETUSER USER +config|get",
			Accept: "Or pass " + c.flag("acks", "store") + " if you know that this Redis keeps what it acknowledges.",
		}}
	}
	if !required {
		f.severity, f.Accept = warning, ""
	}
	c.findings.add(m, f)
}

func (c *checker) checkMemory(m member) {
	switch {
	case m.maxMemory == 0:
		c.note(m, warning, "NODES has no maxmemory, so it grows until the system kills it.", "Set maxmemory, well below the machine's memory.")
	case m.maxMemory > 0 && m.usedMemory > m.maxMemory && m.servesCalls && neverEvicts(m):
		c.note(m, problem, "NODES is past its maxmemory, so it refuses new state.", "Raise maxmemory, or delete what is not needed.")
	}
}

// checkWrites finds the settings by which Redis itself refuses every write, and so every renewal.
func (c *checker) checkWrites(m member) {
	if m.snapshotsCanStopWrites {
		c.findings.add(m, finding{severity: warning, configSet: "stop-writes-on-bgsave-error no", Finding: Finding{
			What: "If one snapshot of NODES fails, Redis refuses all writes, and every lease is lost.",
		}})
	}
	if m.servesCalls && m.keepingUp < m.minReplicasToWrite {
		c.note(m, problem, "NODES has fewer replicas than its min-replicas-to-write, so its calls fail.", "Bring a replica back, or lower that setting.")
	}
}

const fixClocks = "Keep the clocks in step with NTP, set to slew and not to step."

func (c *checker) checkShardClock(primary, other member) {
	if gap := clockGap(primary, other); gap != 0 {
		c.note(primary, warning, fmt.Sprintf("The clocks of the primaries %s and NODES differ by %s, so a lease can end early when its slot moves.",
			other.address, gap.Abs()), fixClocks)
	}
}

func (c *checker) checkClock(m, primary member) {
	switch gap := clockGap(m, primary); {
	case gap > 0:
		c.note(m, warning, fmt.Sprintf("The clock of NODES is %s ahead of its primary's, so after a failover leases end early.", gap), fixClocks)
	case gap < 0:
		c.note(m, warning, fmt.Sprintf("The clock of NODES is %s behind its primary's, so a failover that loses data can lower fences.", -gap), fixClocks)
	case m.offset.Abs() > time.Second+m.offsetError:
		c.note(m, warning, fmt.Sprintf("The clock of NODES differs from this machine's by %s. A step forward ends leases early.",
			m.offset.Abs().Round(time.Millisecond)), fixClocks)
	}
}
