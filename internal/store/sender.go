package store

import (
	"cmp"
	"errors"
	"runtime"
	"slices"
	"time"
)

// sender takes its node's calls to Redis, a pipeline at a time.
type sender struct {
	*node
	lateness *time.Timer // calls warn

	// Under the node's mu, and about the pipeline in flight.
	jobs   []*job
	late   bool // it has taken longer than lateAfter
	blocks bool // no other may start before it ends
	after  int  // the node's outages when it left
}

func (s *sender) sendAll() {
	s.lateness = time.AfterFunc(lateAfter, s.warn)
	for {
		select {
		case <-s.life.Done():
			s.closeQueue()
			return
		case <-s.ready:
		}
		// Go runs a goroutine that was just woken first, ahead of the calls that are about to join the queue.
		runtime.Gosched()
		for s.take() {
			s.send()
		}
	}
}

// take moves the next pipeline's jobs out of the queue, if one should leave. Those whose callers have gone are never sent.
func (s *sender) take() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.jobs)
	if s.jobs, s.late, s.blocks = s.jobs[:0], false, false; !s.mayStart() {
		return false
	}
	most := maxPipelineJobs
	if s.spares.count > 0 && !s.queue[0].warned {
		most = min(max(len(s.queue)/maxPipelines, sharedPipelineJobs), most)
	}
	taken, size := 0, 0
	for ; taken < len(s.queue) && len(s.jobs) < most && size < maxPipelineBytes; taken++ {
		j := s.queue[taken]
		if err := j.ctx.Err(); err != nil {
			j.finish(err)
			continue
		}
		s.jobs, size, s.blocks = append(s.jobs, j), size+j.size, s.blocks || j.warned
	}
	if s.queue = slices.Delete(s.queue, 0, taken); len(s.jobs) == 0 {
		return false
	}
	s.blocks, s.after = s.blocks || size >= maxPipelineBytes, s.outages
	s.flying, s.lastUsed = append(s.flying, s), time.Now()
	s.lateness.Reset(lateAfter)
	if s.mayStart() {
		signal(s.ready)
	}
	return true
}

func (s *sender) warn() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if slices.Contains(s.flying, s) {
		s.late, s.blocks = true, true
		for _, j := range slices.Concat(s.jobs, s.queue) {
			j.warn()
		}
	}
}

// land must come before the pipeline's jobs are finished, since their callers then reuse them.
func (s *sender) land(failed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.flying, s.lastUsed = slices.DeleteFunc(s.flying, func(other *sender) bool { return other == s }), time.Now()
	if failed {
		s.spares.forget()
	}
}

// broke sends those that queued behind a dead connection to look for the primary again. It does so once for all the
// pipelines that were in flight together, and before their jobs are finished, or a resend could fail without being sent.
func (s *sender) broke(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.after == s.outages {
		s.outages++
		s.failQueue(err)
	}
}

// send runs one pipeline and finishes its jobs.
func (s *sender) send() {
	now := time.Now()
	for _, j := range s.jobs {
		j.sentAt = now
	}
	if embedded := s.store.embedded; embedded != nil {
		defer embedded.advance()()
	}
	pipe := s.client.Pipeline()
	guard := s.queueGuard(pipe)
	for _, j := range s.jobs {
		if j.asking {
			pipe.Do(s.life, "asking")
		}
		_ = pipe.Process(s.life, &j.cmd) // Queueing cannot fail.
	}
	acknowledged := s.queueBarrier(pipe, s.jobs[0])

	cmds, _ := pipe.Exec(s.life) // Each command holds its own error.
	doubt := guard()
	if doubt == nil {
		doubt = acknowledged()
	}
	last := cmds[len(cmds)-1].Err()
	broken := last != nil && !fromRedis(last)
	// Bad connections go before the pipeline lands, or the next would take one.
	if broken {
		s.sweep()
		s.broke(last)
	} else if errors.Is(doubt, ErrTooFewReplicas) && s.store.cluster == nil {
		s.redial()
	}
	_, refused := conditionOf(last)
	s.land(broken || refused || doubt != nil)
	for _, j := range s.jobs {
		j.finish(cmp.Or(j.cmd.Err(), doubt))
	}
}
