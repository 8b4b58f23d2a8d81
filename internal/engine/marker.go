package engine

import (
	"embed"
	"maps"
	"sync"
	"time"

	"github.com/tenure-dev/tenure/internal/store"
)

// Redis can forget what it acknowledged: by FLUSHALL, a restore, a second fault, or a crash in a mode that accepts that.
// Each shard therefore has a marker, whose count every pipeline raises, and each instance remembers the highest count
// that was acknowledged to it. check_marker.lua compares the two, and starts a recovery hold.

//go:embed *.lua
var sources embed.FS

var (
	markerKind        = store.NewKind("marker")
	checkMarkerScript = store.LoadScript(sources, "check_marker.lua")
	raiseMarkerScript = store.LoadScript(sources, "raise_marker.lua")
	shortenHoldScript = store.LoadScript(sources, "shorten_hold.lua")
)

// possibleLoss is how check_marker.lua reports one. Any other loss is proven.
const possibleLoss = "Redis restarted or failed over, and may have lost writes"

// mark is a marker as it was last acknowledged to this instance.
type mark struct {
	id, runID, address string
	count              int64
	at                 time.Time
	// losses counts those that were found here. Pipelines overlap, and one that left before a loss says nothing new.
	losses int
}

// marks are by partition and not by node, because a marker outlives its primary and moves with its slot.
type marks struct {
	mu          sync.Mutex
	byPartition map[store.Partition]mark
}

func (m *marks) get(p store.Partition) mark {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.byPartition[p]
}

// update takes what an acknowledged pipeline found, given the mark that it left with. It reports whether that counted.
func (m *marks) update(p store.Partition, before, found mark, lost bool) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	current := m.byPartition[p]
	if current.losses != before.losses {
		return false
	}
	if found.losses = current.losses; lost {
		found.losses++
	} else if found.runID == current.runID {
		found.count = max(found.count, current.count)
	}
	m.byPartition[p] = found
	return true
}

// latestAmong finds the most recently used of the markers whose partitions pass a test.
func (m *marks) latestAmong(test func(store.Partition) bool) (latest store.Partition, ok bool) {
	m.mu.Lock()
	all := maps.Clone(m.byPartition)
	m.mu.Unlock()
	for p, mark := range all {
		if (!ok || mark.at.After(all[latest].at)) && test(p) {
			latest, ok = p, true
		}
	}
	return latest, ok
}

// suspects names the earlier primaries whose end this mode does not cover, for check_marker.lua.
func (n *node) suspects(id identity, known mark) string {
	const anyPrimary, none = "*", ""
	e := n.engine
	switch policy := e.config.Policy; {
	case policy.Acks == AcksInSync:
		return n.addressHash // A failover is covered, and a restart is not.
	case policy.Acks == AcksAuto && e.topology == Standalone && id.promoted:
		return anyPrimary // A restart is covered, and a failover is not.
	case policy.Acks != AcksNone:
		return none
	case e.topology != Cluster:
		return anyPrimary
	}
	// In a Cluster, a marker also comes from another primary when its slot moves, and that one then stays a primary.
	if known.address != "" && known.address != n.address {
		if _, stillPrimary := e.PartitionOn(n.life, known.address); !stillPrimary {
			return n.addressHash + " " + store.ID(known.address)
		}
	}
	return n.addressHash
}

// noteLoss logs and counts a loss that this instance has found.
func (n *node) noteLoss(loss string) {
	e := n.engine
	if loss == possibleLoss {
		e.counts.possibleLosses.Add(1)
	} else {
		e.counts.provenLosses.Add(1)
	}
	e.config.Logger.Error(loss, "redis", n.address, "hold", e.config.RecoveryPeriod)
}
