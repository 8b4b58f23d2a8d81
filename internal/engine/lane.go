package engine

import (
	"sync"
	"time"

	"github.com/tenure-dev/tenure/internal/fair"
	"github.com/tenure-dev/tenure/internal/store"
)

// Pipelines are measured by how long Redis is expected to work on them.
const (
	// maxPipelines can be in flight in one lane. With only one, Redis would idle while its replies are being read.
	maxPipelines = 3
	// A pipeline joins another in flight only for this much work, since each costs several system calls and two scripts.
	minExtraPipeline = 96 * store.ScriptTime
	// With several connections and a short queue, pipelines are cut here, so that their replies come back early.
	sharedPipeline = 128 * store.ScriptTime
	// Any pipeline is cut here, at about 10 ms. A renewal may have to wait in Redis for all that are in flight.
	longestPipeline = 512 * store.ScriptTime
	// A pipeline with this many bytes travels alone, so that it ends well within the time-out on a slow network too.
	bulkyPipeline = 3 << 20
	// sparePause is how long no further connection is opened after a failure.
	sparePause = 10 * time.Second
)

// lane is a queue of calls to one primary, with the connections that carry them. Whatever arrives while a pipeline is in
// flight forms the next one. So a lone call is sent at once, and concurrent calls share a round trip and a WAIT. When more
// is queued than a pipeline takes, namespaces take turns.
//
// This file makes the decisions, under one mutex and without I/O. The senders act on them.
type lane struct {
	senders [maxPipelines]*sender
	// These bound the calls that have been let in and not yet answered.
	ordinary, essential *fair.Budget

	mu    sync.Mutex
	queue fair.Queue[*job]
	// generation rises when the lane gives up its connections. One that was opened in an earlier generation is closed as
	// soon as it is not in use.
	generation    int
	noSparesUntil time.Time
	lastUsed      time.Time // when a pipeline last left or landed
	closed        bool
}

// senderState is what one of a lane's senders is doing.
type senderState int

const (
	// disconnected has no connection. It dials for a pipeline only if the lane has no other way to send one.
	disconnected senderState = iota
	// connecting opens a spare connection, with no calls waiting on it. An open connection may work where a new one
	// cannot be made, as when the password has changed or Redis has too many clients.
	connecting
	// idle has a connection, and no pipeline.
	idle
	// sending has a pipeline in flight.
	sending
	// sendingAlone has a pipeline in flight, and no other may leave until that has landed.
	sendingAlone
)

func newLane(n *node, maxInFlight int) *lane {
	l := &lane{ordinary: fair.NewBudget(maxInFlight), essential: fair.NewBudget(essentialRoom * maxInFlight), lastUsed: time.Now()}
	for i := range l.senders {
		l.senders[i] = &sender{node: n, lane: l, wake: make(chan struct{}, 1)}
	}
	return l
}

// submit queues a job. Its caller must then receive from its finished channel, or call abandon.
func (l *lane) submit(j *job) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		j.finish(errClosed)
		return
	}
	l.queue.Push(j.namespace, j, j.work)
	l.dispatch()
}

// abandon is for a job whose context has ended. If it is still queued, it will never be sent.
//
// A cancelled acquire is followed by a clean-up script. On a second connection that script could overtake the acquire,
// so no new pipeline leaves while an abandoned job is in flight.
func (l *lane) abandon(j *job) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if j.carrier != nil {
		j.carrier.state = sendingAlone
	} else {
		clear(j.args) // They no longer count against the caller's memory, and the job may stay queued for a while.
	}
}

// dispatch wakes the sender that should take the next pipeline, or else one that should open a spare connection. The
// caller holds mu.
func (l *lane) dispatch() {
	if s := l.nextSender(); s != nil {
		signal(s.wake)
	} else if l.queue.Work() >= minExtraPipeline && l.first(idle) == nil && l.first(connecting) == nil && l.lastUsed.After(l.noSparesUntil) {
		if spare := l.first(disconnected); spare != nil {
			spare.state, spare.generation = connecting, l.generation
			signal(spare.wake)
		}
	}
}

// nextSender is nil unless a pipeline should leave now. The caller holds mu.
func (l *lane) nextSender() *sender {
	switch {
	case l.queue.Work() == 0, l.first(sendingAlone) != nil:
		return nil
	case l.first(sending) != nil && l.queue.Work() < minExtraPipeline:
		return nil
	case l.first(sending) != nil || l.first(idle) != nil:
		return l.first(idle)
	}
	return l.first(disconnected)
}

func (l *lane) first(state senderState) *sender {
	for _, s := range l.senders {
		if s.state == state {
			return s
		}
	}
	return nil
}

// take gives a sender its next piece of work, and returns its new state. If that is sending or sendingAlone, the
// sender's jobs are the pipeline.
func (l *lane) take(s *sender) senderState {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer l.dispatch()
	// A sender that has just landed goes on by itself, which saves waking another.
	if next := l.nextSender(); next != s && (next == nil || s.state != idle) {
		return s.state
	}
	size := 0
	for room := l.pipelineLimit(); room > 0 && l.queue.Work() > 0; {
		j := l.queue.Pop()
		if err := j.ctx.Err(); err != nil {
			j.finish(err)
			continue
		}
		j.carrier, s.jobs = s, append(s.jobs, j)
		size, room = size+j.size, room-j.work
	}
	if len(s.jobs) == 0 {
		return s.state
	}
	if s.state = sending; size >= bulkyPipeline {
		s.state = sendingAlone
	}
	s.generation, l.lastUsed = l.generation, time.Now()
	return s.state
}

// pipelineLimit is the work at which the next pipeline is cut. The caller holds mu.
func (l *lane) pipelineLimit() time.Duration {
	connected := 0
	for _, s := range l.senders {
		if s.state >= idle {
			connected++
		}
	}
	if connected < 2 {
		return longestPipeline
	}
	return min(max(l.queue.Work()/maxPipelines, sharedPipeline), longestPipeline)
}

// landing is what a pipeline, or an attempt to connect, has shown of the lane's connections.
type landing int

const (
	// healthy connections are kept.
	healthy landing = iota
	// troubled means that Redis refused something. The connections are kept, but none is added for a while.
	troubled
	// misdirected means that the connections may lead to a former primary. All are closed, so that the address is
	// resolved again.
	misdirected
	// broken means that the connection failed. The others have probably died with it, and each would cost a pipeline its
	// whole time-out, so all are closed. The queued calls fail too, and look for the primary again.
	broken
)

// land ends a sender's pipeline, or its attempt to open a spare. It must come before the pipeline's jobs are finished:
// their callers reuse them, and a resend must not be failed with the queue. It reports whether the lane has given up its
// connections.
func (l *lane) land(s *sender, how landing, cause error) (gaveUp bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, j := range s.jobs {
		j.carrier = nil
	}
	s.state, l.lastUsed = idle, time.Now()
	if how != healthy {
		l.noSparesUntil = l.lastUsed.Add(sparePause)
	}
	// Pipelines that were in flight together fail together, and only the first of them counts.
	if gaveUp = how >= misdirected && s.generation == l.generation; gaveUp {
		l.generation++
		if how == broken {
			l.failQueue(cause)
		}
	}
	l.closeStale()
	return gaveUp
}

// giveUpConnections is for when the node's other lane has found that its connections are dead, or lead to a former primary.
func (l *lane) giveUpConnections() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.generation++
	l.closeStale()
	l.dispatch()
}

// closeStale closes the idle connections of earlier generations. The caller holds mu.
func (l *lane) closeStale() {
	for _, s := range l.senders {
		if s.state == idle && (s.conn == nil || s.generation != l.generation) {
			s.disconnect()
			s.state = disconnected
		}
	}
}

// failQueue finishes every job that has not been sent. The caller holds mu.
func (l *lane) failQueue(err error) {
	for l.queue.Work() > 0 {
		l.queue.Pop().finish(err)
	}
}

// close is called by each sender when the node is retired.
func (l *lane) close(s *sender) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s.disconnect()
	s.state, l.closed = disconnected, true
	l.failQueue(errClosed)
}

// activity says whether a pipeline is in flight, and how long ago one last left or landed.
func (l *lane) activity() (busy bool, since time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.first(sending) != nil || l.first(sendingAlone) != nil, time.Since(l.lastUsed)
}
