package store

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// idleNode has no goroutines, so the test decides when each pipeline leaves, is late and lands.
type idleNode struct {
	*node
	t *testing.T
}

func (n idleNode) add(jobs, size int) {
	for range jobs {
		n.submit(&job{ctx: n.t.Context(), size: size, events: make(chan event, 2)})
	}
}

// start asks a new sender for a pipeline, which must have that many jobs. Zero is no pipeline.
func (n idleNode) start(jobs int) *sender {
	n.t.Helper()
	s := &sender{node: n.node, lateness: time.NewTimer(time.Hour)}
	require.Equal(n.t, jobs > 0, s.take())
	require.Len(n.t, s.jobs, jobs)
	return s
}

func newIdleNode(t *testing.T) idleNode {
	return idleNode{&node{spares: spares{count: maxPipelines - 1}}, t}
}

func TestFurtherPipelinesAreForManyCalls(t *testing.T) {
	n := newIdleNode(t)
	n.add(1, 0)
	first := n.start(1)
	n.add(minExtraPipeline-1, 0)
	n.start(0)
	n.add(1, 0)
	n.start(minExtraPipeline)

	n.add(sharedPipelineJobs+1, 0)
	second := n.start(sharedPipelineJobs)
	n.add(100*maxPipelines-1, 0)
	n.start(0)
	first.land(false)
	n.start(100)
	n.add(maxPipelines*maxPipelineJobs, 0)
	second.land(false)
	n.start(maxPipelineJobs)
}

func TestNothingPassesAScriptWhoseCallerMayHaveGone(t *testing.T) {
	n := newIdleNode(t)
	n.add(1, 0)
	late := n.start(1)
	late.warn()
	n.add(100, 0)
	n.start(0)

	late.land(false)
	warned := n.start(100)
	n.add(minExtraPipeline, 0)
	n.start(0)

	warned.land(false)
	n.start(minExtraPipeline)
	n.add(minExtraPipeline, 0)
	n.start(minExtraPipeline)
}

func TestNothingJoinsAPipelineThatIsFullOfBytes(t *testing.T) {
	n := newIdleNode(t)
	n.add(100, maxPipelineBytes/4)
	n.start(4)
	n.start(0)
}

func TestOnePipelineAtATimeFollowsAFailure(t *testing.T) {
	n := newIdleNode(t)
	n.add(1, 0)
	n.start(1).land(true)
	n.add(100, 0)
	n.start(100)
	n.add(100, 0)
	n.start(0)
}

func TestPipelinesThatBreakTogetherFailTheQueueOnce(t *testing.T) {
	n := newIdleNode(t)
	n.add(1, 0)
	first := n.start(1)
	n.add(minExtraPipeline, 0)
	second := n.start(minExtraPipeline)
	n.add(1, 0)
	stranded := n.queue[0]
	first.broke(io.EOF)
	first.land(true)
	require.ErrorIs(t, stranded.err, io.EOF)

	n.add(2, 0)
	second.broke(io.EOF)
	second.land(true)
	resend := n.start(2)
	n.add(1, 0)
	resend.broke(io.EOF)
	require.Empty(t, n.queue, "a later pipeline is another outage")
}
