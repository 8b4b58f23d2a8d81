package engine

import "time"

// Acks says what has to hold a write before its answer is given.
type Acks string

// The modes. Whether a deployment meets a mode's needs is for internal/doctor to say.
const (
	// AcksAuto is the disk, and the in-sync replicas if there are any.
	AcksAuto Acks = "auto"
	// AcksInSync is the in-sync replicas: see the package insync.
	AcksInSync Acks = "in-sync"
	// AcksStore is the primary of a service that is durable by itself.
	AcksStore Acks = "store"
	// AcksNone is the primary's memory.
	AcksNone Acks = "none"
	// AcksFixed is exactly MinReplicas replicas.
	AcksFixed Acks = "fixed"
)

// Policy is a mode, with the operator's count of replicas if there is one.
type Policy struct {
	Acks        Acks
	MinReplicas *int
}

// InSync reports whether the count of acknowledgements follows the replicas' health. That needs somebody to ask who the
// primary is.
func (p Policy) InSync(t Topology) bool {
	return (p.Acks == AcksAuto || p.Acks == AcksInSync) && (t == Sentinel || t == Cluster)
}

// Least is the fewest acknowledgements for any answer from a shard with that many replicas.
//
// In sync it is 1 by default wherever that does not stop service for one dead node. A primary that has lost all its
// replicas then answers nobody, so two primaries cannot overlap for even a waiver's life.
func (p Policy) Least(t Topology, replicas int) int {
	switch {
	case p.MinReplicas != nil:
		return *p.MinReplicas
	case p.InSync(t) && replicas >= 2:
		return 1
	}
	return 0
}

// ackWait is how long a WAIT may take. In sync it is short, because a silent replica is to be found out and waived, and
// it stays well within a waiver's life.
func (e *Engine) ackWait() time.Duration {
	if e.config.Policy.InSync(e.topology) {
		return min(max(e.config.Timeout/6, 250*time.Millisecond), 2*time.Second)
	}
	return max(e.config.Timeout/2, time.Millisecond)
}

// requiredAcks is how many replicas must have acknowledged an answer that this run of the primary gives now.
func (n *node) requiredAcks(runID string) (acks int, known bool) {
	policy, topology := n.engine.config.Policy, n.engine.topology
	if n.replicas == nil {
		return policy.Least(topology, 0), true
	}
	n.replicas.mu.Lock()
	defer n.replicas.mu.Unlock()
	acks, known = n.replicas.shard.Required(runID, time.Now())
	return max(acks, policy.Least(topology, n.replicas.shard.Established())), known
}
