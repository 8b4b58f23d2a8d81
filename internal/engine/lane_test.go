package engine

import (
	"context"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/internal/store"
)

// The limits on pipelines, in calls of the cheapest kind.
const (
	extraJobs  = int(minExtraPipeline / store.ScriptTime)
	sharedJobs = int(sharedPipeline / store.ScriptTime)
	mostJobs   = int(longestPipeline / store.ScriptTime)
)

// stillLane has no goroutines, so the test decides when each pipeline leaves and lands.
type stillLane struct {
	*lane
	t *testing.T
}

type fakeConn struct{ conn }

func (fakeConn) close() {}

// newStillLane has all its connections open.
func newStillLane(t *testing.T) stillLane {
	l := newLane(nil, 1)
	for _, s := range l.senders {
		s.state, s.conn = idle, fakeConn{}
	}
	return stillLane{l, t}
}

func (l stillLane) add(jobs, size int) (last *job) {
	for range jobs {
		last = newJob(l.t.Context(), &store.Call{Script: countScript, Work: store.Work{Bytes: size}}, "", false, false)
		l.submit(last)
	}
	return last
}

// start lets the next pipeline leave, which must have that many jobs. Zero is no pipeline.
func (l stillLane) start(jobs int) *sender {
	l.t.Helper()
	s := l.nextSender()
	require.Equal(l.t, jobs > 0, s != nil, "whether a pipeline may leave")
	if s != nil {
		s.conn, s.jobs = fakeConn{}, nil
		require.GreaterOrEqual(l.t, l.take(s), sending)
		require.Len(l.t, s.jobs, jobs)
	}
	return s
}

func TestFurtherPipelinesAreForManyCalls(t *testing.T) {
	l := newStillLane(t)
	l.add(1, 0)
	first := l.start(1)
	l.add(extraJobs-1, 0)
	l.start(0)
	l.add(1, 0)
	l.start(extraJobs)

	l.add(sharedJobs+1, 0)
	second := l.start(sharedJobs)
	l.add(200*maxPipelines-1, 0)
	l.start(0)
	l.land(first, healthy, nil)
	l.start(200)
	l.add(maxPipelines*mostJobs, 0)
	l.land(second, healthy, nil)
	l.start(mostJobs)
}

func TestNothingOvertakesAScriptWhoseCallerHasGone(t *testing.T) {
	l := newStillLane(t)
	cancelled := l.add(1, 0)
	carrier := l.start(1)
	l.abandon(cancelled)
	l.add(extraJobs, 0)
	l.start(0)

	l.land(carrier, healthy, nil)
	l.start(extraJobs)
	l.abandon(cancelled) // It has landed, so it holds up nothing.
	l.add(extraJobs, 0)
	l.start(extraJobs)
}

func TestQueuedJobWhoseCallerHasGoneIsLeftOut(t *testing.T) {
	l := newStillLane(t)
	ctx, cancel := context.WithCancel(t.Context())
	l.add(1, 0).ctx = ctx
	l.add(1, 0)
	cancel()
	l.start(1)
}

func TestNothingJoinsAPipelineThatIsFullOfBytes(t *testing.T) {
	l := newStillLane(t)
	l.add(100, 1<<20)
	l.start(4)
	l.start(0)
}

func TestOnePipelineAtATimeFollowsAFailure(t *testing.T) {
	l := newStillLane(t)
	l.add(1, 0)
	l.land(l.start(1), broken, io.EOF)
	l.add(100, 0)
	l.start(100)
	l.add(100, 0)
	l.start(0)
	require.Nil(t, l.first(connecting))
}

func TestPipelinesThatBreakTogetherFailTheQueueOnce(t *testing.T) {
	l := newStillLane(t)
	l.add(1, 0)
	first := l.start(1)
	l.add(extraJobs, 0)
	second := l.start(extraJobs)
	stranded := l.add(1, 0)
	l.land(first, broken, io.EOF)
	require.ErrorIs(t, stranded.err, io.EOF)

	l.add(2, 0)
	l.land(second, broken, io.EOF)
	resend := l.start(2)
	l.add(1, 0)
	l.land(resend, broken, io.EOF)
	require.Zero(t, l.queue.Work(), "a later pipeline is another outage")
}

func TestNamespaceWithABacklogDelaysAnotherByOnePipeline(t *testing.T) {
	l := newStillLane(t)
	l.add(100, 4<<20)
	bystander := newJob(t.Context(), &store.Call{Script: countScript}, "bystander", false, false)
	l.submit(bystander)
	l.land(l.start(1), healthy, nil)
	require.Same(t, bystander, l.start(2).jobs[0])
}
