package store

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

// A pipeline is cut at these sizes, so that it ends well within the time-out.
const (
	maxPipelineJobs  = 512
	maxPipelineBytes = 4 << 20
)

// lateAfter is how long a pipeline can be in flight before the callers in it and behind it watch their contexts.
const lateAfter = 10 * time.Millisecond

// node sends scripts to one primary. One pipeline is in flight at a time, and whatever arrives meanwhile forms the
// next. So a lone call is sent at once, concurrent calls share a round trip and a WAIT, and a dead node delays only
// its own calls.
type node struct {
	store  *Store
	client *redis.Client
	life   context.Context
	stop   context.CancelFunc

	inFlight    atomic.Int64 // calls admitted and not yet answered
	misled      atomic.Bool  // the address led to a former primary, so the subscription may be on the wrong server too
	ready       chan struct{}
	lateness    *time.Timer // calls warn
	barrierHome Partition   // where the barrier writes; only the sending goroutine uses it

	mu       sync.Mutex
	queue    []*job
	inPipe   []*job    // the pipeline in flight
	late     bool      // it has taken longer than lateAfter
	lastUsed time.Time // when the last one began or ended
	closed   bool
}

func (s *Store) startNode(client *redis.Client) *node {
	n := &node{store: s, client: client, ready: make(chan struct{}, 1), lastUsed: time.Now()}
	n.life, n.stop = context.WithCancel(s.life)
	n.lateness = time.AfterFunc(lateAfter, n.warn)
	s.workers.Go(n.sendAll)
	s.workers.Go(n.receiveHints)
	return n
}

func (n *node) close() {
	n.stop()
	_ = n.client.Close() // It fails only when it is already closed.
}

// activity says whether a pipeline is in flight, and for how long that has been so.
func (n *node) activity() (busy bool, since time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return len(n.inPipe) > 0, time.Since(n.lastUsed)
}

func (n *node) submit(j *job) {
	n.mu.Lock()
	if n.closed {
		n.mu.Unlock()
		j.finish(redis.ErrClosed)
		return
	}
	if n.queue = append(n.queue, j); n.late {
		j.warn()
	}
	n.mu.Unlock()
	signal(n.ready)
}

func (n *node) warn() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.late = len(n.inPipe) > 0; n.late {
		for _, j := range slices.Concat(n.inPipe, n.queue) {
			j.warn()
		}
	}
}

func (n *node) sendAll() {
	for {
		select {
		case <-n.life.Done():
			n.failQueue(redis.ErrClosed, true)
			return
		case <-n.ready:
		}
		for jobs := n.take(); len(jobs) > 0; jobs = n.take() {
			if err := n.send(jobs); err != nil {
				// Those that queued behind a dead connection look for the primary again.
				n.failQueue(err, false)
			}
		}
	}
}

// take removes the next pipeline's jobs from the queue. Those whose callers have gone are never sent.
func (n *node) take() []*job {
	n.mu.Lock()
	defer n.mu.Unlock()
	jobs := make([]*job, 0, min(len(n.queue), maxPipelineJobs))
	for size := 0; len(n.queue) > 0 && len(jobs) < maxPipelineJobs && size < maxPipelineBytes; {
		j := n.queue[0]
		n.queue[0], n.queue = nil, n.queue[1:]
		if err := j.ctx.Err(); err != nil {
			j.finish(err)
			continue
		}
		jobs, size = append(jobs, j), size+j.size
	}
	if n.inPipe, n.lastUsed = jobs, time.Now(); len(jobs) > 0 {
		n.lateness.Reset(lateAfter)
	}
	return jobs
}

// land must come before the pipeline's jobs are finished, since their callers then reuse them.
func (n *node) land() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.inPipe, n.late = nil, false
}

func (n *node) failQueue(err error, final bool) {
	n.mu.Lock()
	jobs := n.queue
	n.queue, n.closed = nil, final
	n.mu.Unlock()
	for _, j := range jobs {
		j.finish(err)
	}
}

// send runs one pipeline and finishes its jobs. It returns the error of a connection that failed.
func (n *node) send(jobs []*job) error {
	now := time.Now()
	for _, j := range jobs {
		j.sentAt = now
	}
	if embedded := n.store.embedded; embedded != nil {
		defer embedded.advance()()
	}
	pipe := n.client.Pipeline()
	guard := n.queueGuard(pipe)
	for _, j := range jobs {
		if j.asking {
			pipe.Do(n.life, "asking")
		}
		_ = pipe.Process(n.life, &j.cmd) // Queueing cannot fail.
	}
	acknowledged := n.queueBarrier(pipe, jobs[0])

	cmds, _ := pipe.Exec(n.life) // Each command holds its own error.
	doubt := guard()
	if doubt == nil {
		doubt = acknowledged()
	}
	last := cmds[len(cmds)-1].Err()
	n.land()
	for _, j := range jobs {
		j.finish(cmp.Or(j.cmd.Err(), doubt))
	}
	if errors.Is(doubt, ErrTooFewReplicas) && n.store.cluster == nil {
		n.redial()
	}
	if last != nil && !fromRedis(last) {
		return last
	}
	return nil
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
