package store

import (
	"context"
	"math/rand/v2"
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

// node sends scripts to one primary. One pipeline is in flight at a time, and whatever arrives meanwhile forms the
// next. So a lone call is sent at once, concurrent calls share a round trip and a WAIT, and a dead node delays only
// its own calls.
type node struct {
	store  *Store
	client *redis.Client
	life   context.Context
	stop   context.CancelFunc

	inFlight    atomic.Int64 // calls admitted and not yet answered
	demoted     atomic.Bool  // the address led to a replica, so the subscription may be on the wrong server too
	ready       chan struct{}
	barrierHome Partition // where the barrier writes; only the sending goroutine uses it

	mu       sync.Mutex
	queue    []*job
	lastUsed time.Time
	closed   bool
}

// job is one send of one script.
type job struct {
	ctx       context.Context
	cmd       *redis.Cmd
	size      int
	partition Partition
	asking    bool

	// Set before done is closed.
	sentAt time.Time // zero if it was never sent
	err    error
	done   chan struct{}
}

func (j *job) finish(err error) {
	j.err = err
	close(j.done)
}

func (s *Store) startNode(client *redis.Client) *node {
	n := &node{store: s, client: client, ready: make(chan struct{}, 1), lastUsed: time.Now()}
	n.life, n.stop = context.WithCancel(s.life)
	s.workers.Go(n.sendAll)
	s.workers.Go(n.receiveHints)
	return n
}

func (n *node) close() {
	n.stop()
	_ = n.client.Close() // It fails only when it is already closed.
}

func (n *node) idleFor() time.Duration {
	n.mu.Lock()
	defer n.mu.Unlock()
	return time.Since(n.lastUsed)
}

func (n *node) submit(j *job) {
	n.mu.Lock()
	if n.closed {
		n.mu.Unlock()
		j.finish(redis.ErrClosed)
		return
	}
	n.queue = append(n.queue, j)
	n.mu.Unlock()
	signal(n.ready)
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
	n.lastUsed = time.Now()
	return jobs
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
		_ = pipe.Process(n.life, j.cmd) // Queueing cannot fail.
	}
	acknowledged := n.queueBarrier(pipe, jobs[0])

	cmds, _ := pipe.Exec(n.life) // Each command holds its own error.
	doubt := guard()
	if doubt == nil {
		doubt = acknowledged()
	}
	for _, j := range jobs {
		if err := j.cmd.Err(); err != nil {
			j.finish(err)
		} else {
			j.finish(doubt)
		}
	}
	if err := cmds[len(cmds)-1].Err(); err != nil && !fromRedis(err) {
		return err
	}
	return nil
}

// queueGuard starts the pipeline with a write that changes nothing. A replica refuses it, so its stale reads are not
// believed, and READONLY on a first command makes the library drop the connection and resolve the address again. A
// Cluster's replicas redirect by themselves.
func (n *node) queueGuard(pipe redis.Pipeliner) (result func() error) {
	if n.store.cluster != nil {
		return func() error { return nil }
	}
	cmd := pipe.Do(n.life, "pexpireat", Partition(0).Key("barrier"), 1, "gt")
	return func() error {
		if redis.IsReadOnlyError(cmd.Err()) {
			n.demoted.Store(true)
		}
		return cmd.Err()
	}
}

// barrierScript gives WAIT something to wait for: from Redis 7.2 it returns at once on a connection that wrote
// nothing. The first line lets it run when memory is full.
const barrierScript = `redis.call('PEXPIREAT', KEYS[1], 1, 'GT') redis.call('SET', KEYS[1], '') return redis.call('DEL', KEYS[1])`

// queueBarrier ends the pipeline with a write and a WAIT. Replication is ordered, so a replica that has that write
// also has all that the pipeline's scripts wrote or read.
func (n *node) queueBarrier(pipe redis.Pipeliner, first *job) (result func() error) {
	want := n.store.minReplicas
	if want == 0 {
		return func() error { return nil }
	}
	if n.store.cluster != nil {
		n.barrierHome = n.ownPartition(first.partition)
		pipe.Do(n.life, "asking")
	}
	write := pipe.Eval(n.life, barrierScript, []string{n.barrierHome.Key("barrier")})
	wait := pipe.Do(n.life, "wait", want, max((n.store.config.Timeout/2).Milliseconds(), 1))
	return func() error {
		if _, redirected := redirection(write.Err()); redirected {
			n.barrierHome = rand.N(Partition(Partitions))
			return errBarrierMoved
		}
		if err := write.Err(); err != nil {
			return err
		}
		have, err := wait.Int()
		if err == nil && have < want {
			return tooFewReplicas(have, want)
		}
		return err
	}
}

// ownPartition finds a partition that this node serves, beginning at the barrier's last. The callers' own partitions
// will not do: while one moves, the barrier's key is already elsewhere. Only a node that serves none yet falls back on
// the one that it is importing.
func (n *node) ownPartition(importing Partition) Partition {
	for i := range Partition(Partitions) {
		if p := (n.barrierHome + i) % Partitions; n.serves(p) {
			return p
		}
	}
	return importing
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
