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
	// thorough is for the doctor. A server asks only what it acts on, since it asks all the time, and since each command
	// that an ACL refuses is noted in Redis's ACL log.
	thorough bool
}

// shard is a primary and the replicas that could replace it, including those that are down.
type shard struct {
	listed   engine.Shard
	primary  member
	replicas []member
}

func (s shard) members() []member { return append([]member{s.primary}, s.replicas...) }

// count is the most replicas that anybody reports.
func (s shard) count() int {
	return max(len(s.listed.Replicas)+s.listed.Unlisted, len(s.primary.online))
}

func (s shard) countKnown(t engine.Topology) bool {
	return s.listed.ReplicasListed || t == engine.Standalone && s.primary.onlineKnown
}

// whole reports whether every replica is there and keeps up.
func (s shard) whole() bool {
	return s.primary.keepingUp >= s.count() && every(s.members(), func(m member) bool { return m.err == nil })
}

// surveyor reads a deployment, and changes nothing.
type surveyor struct {
	engine   *engine.Engine
	settings Settings
	thorough bool
}

func (v surveyor) survey(ctx context.Context) (survey, error) {
	list := v.engine.Primaries
	if v.visitsReplicas() {
		list = v.engine.Shards
	}
	layout, err := list(ctx)
	if err != nil {
		return survey{}, err
	}
	s := survey{topology: v.engine.Topology(), shards: make([]shard, len(layout)), thorough: v.thorough}
	var visits sync.WaitGroup
	for i, listed := range layout {
		visits.Go(func() { s.shards[i] = v.surveyShard(ctx, listed) })
	}
	visits.Wait()
	// With no sentinel or Cluster to ask, an address that does not answer has told nothing at all.
	if s.topology == engine.Standalone {
		err = s.shards[0].primary.err
	}
	return s, err
}

func (v surveyor) visitsReplicas() bool { return v.thorough || v.settings.restsOnReplicas() }

func (v surveyor) surveyShard(ctx context.Context, listed engine.Shard) shard {
	s := shard{listed: listed, primary: v.examine(ctx, listed.Primary, true)}
	// Only the primary knows of a replica that is not announced.
	addresses := listed.Replicas
	if v.visitsReplicas() && len(s.primary.online) > len(addresses) {
		addresses = s.primary.online
	}
	s.replicas = make([]member, len(addresses))
	var visits sync.WaitGroup
	for i, address := range addresses {
		visits.Go(func() { s.replicas[i] = v.examine(ctx, address, false) })
	}
	visits.Wait()
	return s
}
