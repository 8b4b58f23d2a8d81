package engine

import (
	"sync/atomic"
	"time"
)

// Status is what the engine knows now, for metrics.
type Status struct {
	Acks   Acks
	Shards []ShardStatus
	// These count from the engine's start.
	Failures                     int64 // sends of a script that failed
	ProvenLosses, PossibleLosses int64
	ForwardSteps, BackwardSteps  int64 // of a node's clock
}

// ShardStatus is about one primary.
type ShardStatus struct {
	Primary string
	// InSync says that the shard's replicas are watched. Otherwise Whole and Waived mean nothing.
	InSync, Whole, Waived bool
	// Hold is what is left of a recovery hold.
	Hold time.Duration
}

type counts struct {
	failures, provenLosses, possibleLosses, forwardSteps, backwardSteps atomic.Int64
}

// Status does not wait for Redis.
func (e *Engine) Status() Status {
	c := &e.counts
	s := Status{
		Acks: e.config.Policy.Acks, Failures: c.failures.Load(),
		ProvenLosses: c.provenLosses.Load(), PossibleLosses: c.possibleLosses.Load(),
		ForwardSteps: c.forwardSteps.Load(), BackwardSteps: c.backwardSteps.Load(),
	}
	e.mu.RLock()
	primaries := e.knownPrimaries
	e.mu.RUnlock()
	for _, p := range primaries {
		s.Shards = append(s.Shards, p.status())
	}
	return s
}

func (n *node) status() ShardStatus {
	s := ShardStatus{Primary: n.address, InSync: n.replicas != nil}
	if end := n.holdEnds.Load(); end != nil {
		s.Hold = max(time.Until(*end), 0)
	}
	if s.InSync {
		n.replicas.mu.Lock()
		defer n.replicas.mu.Unlock()
		now := time.Now()
		s.Whole, s.Waived = n.replicas.shard.Whole(now), n.replicas.shard.Waived(now)
	}
	return s
}

// noteHold takes what a pipeline found to be left of a recovery hold, whichever instance started that.
func (n *node) noteHold(left time.Duration) {
	log := n.engine.config.Logger
	if left > 0 {
		if n.holdEnds.Swap(new(time.Now().Add(left))) == nil {
			log.Warn("a recovery hold has begun: no new lease or claim is granted", "redis", n.address, "for", left)
		}
	} else if n.holdEnds.Load() != nil && n.holdEnds.Swap(nil) != nil {
		log.Info("the recovery hold has ended", "redis", n.address)
	}
}
