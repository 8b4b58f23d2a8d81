package store

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// maxPipelines can be in flight to one primary. With one, Redis would idle while its replies are read.
	maxPipelines = 3
	// A pipeline joins another in flight only for this many calls, since each costs several system calls.
	minExtraPipeline = 32
	// Pipelines that share a primary are cut at this size while the queue is short, so that their replies come back early.
	sharedPipelineJobs = 48
	// Any pipeline is cut at these sizes, so that it ends well within the time-out.
	maxPipelineJobs  = 512
	maxPipelineBytes = 4 << 20
)

// lateAfter is how long a pipeline can be in flight before the callers in it and behind it watch their contexts.
const lateAfter = 10 * time.Millisecond

// node sends scripts to one primary. Whatever arrives while a pipeline is in flight forms the next. So a lone call is
// sent at once, concurrent calls share a round trip and a WAIT, and a dead node delays only its own calls.
type node struct {
	store  *Store
	client *redis.Client
	life   context.Context
	stop   context.CancelFunc

	inFlight    atomic.Int64  // calls admitted and not yet answered
	misled      atomic.Bool   // the address led to a former primary, so the subscription may be on the wrong server too
	barrierHome atomic.Uint32 // the partition where the barrier writes
	ready       chan struct{} // tells a sender to look

	mu       sync.Mutex
	queue    []*job
	flying   []*sender // those with a pipeline in flight
	lastUsed time.Time // when a pipeline last began or ended
	outages  int       // how often the queue has been failed for a dead connection
	spares   spares
	closed   bool
}

func (s *Store) startNode(client *redis.Client) *node {
	n := &node{store: s, client: client, ready: make(chan struct{}, 1), lastUsed: time.Now()}
	n.life, n.stop = context.WithCancel(s.life)
	for range maxPipelines {
		s.workers.Go((&sender{node: n}).sendAll)
	}
	s.workers.Go(n.receiveHints)
	return n
}

func (n *node) close() {
	n.stop()
	_ = n.client.Close() // It fails only when it is already closed.
}

// activity says whether a pipeline is in flight, and for how long nothing has changed.
func (n *node) activity() (busy bool, since time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return len(n.flying) > 0, time.Since(n.lastUsed)
}

func (n *node) submit(j *job) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.closed {
		j.finish(redis.ErrClosed)
		return
	}
	if n.queue = append(n.queue, j); slices.ContainsFunc(n.flying, func(s *sender) bool { return s.late }) {
		j.warn()
	}
	if n.mayStart() {
		signal(n.ready)
	} else if len(n.queue) >= minExtraPipeline && len(n.flying) > n.spares.count {
		n.addSpare()
	}
}

// mayStart reports whether a pipeline should leave now. The caller holds mu.
//
// None passes a script whose caller may have gone, or the tidying up after that call could run before it.
func (n *node) mayStart() bool {
	if len(n.flying) == 0 {
		return len(n.queue) > 0
	}
	return len(n.queue) >= minExtraPipeline && len(n.flying) <= n.spares.count &&
		!slices.ContainsFunc(n.flying, func(s *sender) bool { return s.blocks })
}

// failQueue finishes every job that has not been sent. The caller holds mu.
func (n *node) failQueue(err error) {
	for _, j := range n.queue {
		j.finish(err)
	}
	n.queue = nil
}

func (n *node) closeQueue() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.closed = true
	n.failQueue(redis.ErrClosed)
}

func (n *node) serves(p Partition) bool {
	primary, _ := n.store.primary(n.life, p)
	return primary == n
}

// signal leaves a token in a channel of capacity one, unless one is there.
func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
