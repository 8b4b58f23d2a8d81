package store

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/tests/rig"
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

func TestFurtherPipelinesAreForManyCalls(t *testing.T) {
	n := idleNode{&node{}, t}
	n.add(1, 0)
	first := n.start(1)
	n.add(minExtraPipeline-1, 0)
	n.start(0)
	n.add(1, 0)
	n.start(minExtraPipeline)

	n.add(2*maxPipelineJobs, 0)
	for range maxPipelines - 3 {
		n.start(sharedPipelineJobs)
	}
	n.start(maxPipelineJobs)
	n.start(0)
	first.land(false)
	n.start(maxPipelineJobs - (maxPipelines-3)*sharedPipelineJobs)
}

func TestNothingPassesAScriptWhoseCallerMayHaveGone(t *testing.T) {
	n := idleNode{&node{}, t}
	n.add(1, 0)
	late := n.start(1)
	late.warn()
	n.add(100, 0)
	n.start(0)

	late.land(false)
	warned := n.start(100)
	n.add(2*minExtraPipeline, 0)
	n.start(0)

	warned.land(false)
	n.start(2 * minExtraPipeline)
	n.add(minExtraPipeline, 0)
	n.start(minExtraPipeline)
}

func TestNothingJoinsAPipelineThatIsFullOfBytes(t *testing.T) {
	n := idleNode{&node{}, t}
	n.add(100, maxPipelineBytes/4)
	n.start(4)
	n.start(0)
}

func TestOnePipelineAtATimeFollowsAFailure(t *testing.T) {
	n := idleNode{&node{}, t}
	n.add(1, 0)
	n.start(1).land(true)
	n.add(100, 0)
	n.start(100)
	n.add(100, 0)
	n.start(0)

	n.failedAt = n.failedAt.Add(-waryFor)
	n.start(sharedPipelineJobs)
}

func TestOpenConnectionServesWhenNoOtherCanBeMade(t *testing.T) {
	t.Parallel()
	node := rig.StartRedis(t, rig.RedisOptions{})
	proxy := rig.StartProxy(t, node.Addr)
	s := open(t, Config{URL: node.URLVia(proxy.Addr)})
	awaitSubscribers(t, node, 1)
	gone := rig.StartRedis(t, rig.RedisOptions{})
	gone.Kill()
	proxy.SetTarget(gone.Addr)

	var results []<-chan error
	rig.Eventually(t, "a further pipeline to be tried", func() bool {
		for range 4 * sharedPipelineJobs {
			results = append(results, start(t.Context(), s, on(readScript, "a")))
		}
		for _, result := range results {
			require.NoError(t, <-result)
		}
		results = nil
		return s.Stats().Failures > 0
	})
}

// openSpares leaves a connection for each pipeline in the pool.
func openSpares(t *testing.T, s *Store) {
	rig.Eventually(t, "the spare connections", func() bool {
		var blocked sync.WaitGroup
		for range maxPipelines {
			blocked.Go(func() { s.single.client.Do(t.Context(), "blpop", "nothing", "0.05") })
		}
		blocked.Wait()
		return s.single.client.PoolStats().IdleConns >= maxPipelines
	})
}

func TestSpareConnectionsToAFormerPrimaryGoTogether(t *testing.T) {
	ends := map[string]func(*rig.Pair){
		"frozen":           func(old *rig.Pair) { old.Primary.Pause() },
		"without replicas": func(old *rig.Pair) { old.Replica.Kill() },
	}
	for name, end := range ends {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			old, successor := rig.StartPair(t, rig.RedisOptions{}), rig.StartPair(t, rig.RedisOptions{})
			endpoint := rig.StartProxy(t, old.Primary.Addr)
			s := open(t, Config{URL: old.Primary.URLVia(endpoint.Addr), MinReplicas: new(1), Timeout: 3 * time.Second})
			openSpares(t, s)
			end(old)
			endpoint.SetTarget(successor.Primary.Addr)
			runEventually(t, s, on(readScript, "a"))
			require.Less(t, s.Stats().Failures, int64(maxPipelines))
		})
	}
}
