package doctor

import (
	"context"
	"sync"

	"github.com/tenure-dev/tenure/internal/engine"
)

// survey is what a deployment tells about itself.
type survey struct {
	topology engine.Topology
	shards   []shard
}

// shard is a primary and the replicas that could replace it, including those that are down.
type shard struct {
	primary  member
	replicas []member
	// countUnknown says that Redis would not list the replicas.
	countUnknown bool
}

func (s shard) members() []member { return append([]member{s.primary}, s.replicas...) }

// takeSurvey reads every node of the deployment at once, and changes nothing.
func takeSurvey(ctx context.Context, e *engine.Engine, commands []string) (survey, error) {
	layout, err := e.Shards(ctx)
	if err != nil {
		return survey{}, err
	}
	s := survey{topology: e.Topology(), shards: make([]shard, len(layout))}
	var visits sync.WaitGroup
	for i, listed := range layout {
		visits.Go(func() { s.shards[i] = surveyShard(ctx, e, listed, commands) })
	}
	visits.Wait()
	// With no sentinel or Cluster to ask, an address that does not answer has told nothing at all.
	if s.topology == engine.Standalone {
		err = s.shards[0].primary.err
	}
	return s, err
}

func surveyShard(ctx context.Context, e *engine.Engine, listed engine.Shard, commands []string) shard {
	s := shard{primary: examine(ctx, e, listed.Primary, commands), countUnknown: !listed.ReplicasListed}
	if e.Topology() == engine.Standalone {
		listed.Replicas, s.countUnknown = s.primary.online, !s.primary.onlineKnown
	}
	s.replicas = make([]member, len(listed.Replicas))
	var visits sync.WaitGroup
	for i, address := range listed.Replicas {
		visits.Go(func() { s.replicas[i] = examine(ctx, e, address, commands) })
	}
	visits.Wait()
	return s
}
