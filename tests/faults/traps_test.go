package faults

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/internal/engine/insync"
	"github.com/tenure-dev/tenure/tests/faults/history"
	"github.com/tenure-dev/tenure/tests/faults/workload"
	"github.com/tenure-dev/tenure/tests/rig"
)

// These scenes are the partitions that defeat simpler ways of doing without a replica. In each, a primary is replaced
// without knowing it, and is asked for a lock that its successor grants too. Some are also played on a server whose
// waivers are broken, to show that the checker would notice.

const waiverRules = "internal/engine/insync/insync.go"

// trap is a whole group in the default mode, with two servers.
type trap struct {
	*scene
	*backend
	network *rig.Network
	// old is the first primary of the scene's key. The stale server stays with it, and the fresh one finds its successor.
	old          *rig.Redis
	stale, fresh *rig.Server
}

// setTrap turns the recovery hold off, because that would hide a double grant.
func setTrap(s *scene, overlay map[string]string, start func(*testing.T) *backend) *trap {
	network, binary := rig.NewNetwork(s), rig.BuildWithOverlay(s, "./cmd/tenure", overlay)
	b := start(s.T)
	options := rig.ServerOptions{Binary: binary, Args: []string{"--redis", b.url, "--recovery-period", "0"}}
	tr := &trap{scene: s, backend: b, network: network, stale: rig.StartServerWith(s, options), fresh: rig.StartServerWith(s, options)}
	b.awaitWhole(s, tr.stale, tr.fresh)
	tr.old = b.group.Primary(keyOf("the-key"))
	return tr
}

// askOldPrimary tries for the lock through the stale server. If that must fail, it goes on trying for the given time.
func (tr *trap) askOldPrimary(grants bool, keepTrying time.Duration) {
	if grants {
		keepTrying = rig.Patience
	}
	lease, call := tr.round(tr.stale.Addr, workload.Locks, keepTrying).Acquire(forever)
	require.Equal(tr, grants, lease != nil, "whether the old primary granted: %s", call.Error)
}

func (tr *trap) askSuccessor() {
	tr.mustAcquire(tr.round(tr.fresh.Addr, workload.Locks, rig.Patience))
}

func (tr *trap) isolate(side ...*rig.Process) {
	tr.network.Cut(apart(tr.members(tr.stale, tr.fresh), side...))
}

// A Cluster's primary is cut from the other nodes, and servers reach them all. No node suspects it before
// cluster-node-timeout has passed, so the Cluster's flags vouch for it until its replica is elected.
func TestCheckerCatchesAWaiverWithoutEvidence(t *testing.T) {
	t.Parallel()
	act := func(overlay map[string]string) func(*scene) {
		return func(s *scene) {
			tr := setTrap(s, overlay, cluster(rig.ClusterOptions{Replicas: 1, DownAfter: rig.Patience}))
			heir := tr.group.Replicas(tr.old)[0]
			tr.network.Cut(apart(tr.members(), tr.old.Process))
			tr.askOldPrimary(overlay != nil, 2*insync.PromotionShows)

			// This holds the election without waiting for the time-out.
			tell(s, []*rig.Redis{heir}, "CLUSTER", "FAILOVER", "FORCE")
			rig.Eventually(s, "the replica to be elected", func() bool { return slices.Contains(tr.primaries(), heir) })
			tr.network.Heal()
			tr.group.WaitWhole()
			tr.askSuccessor()
		}
	}
	const noted = "s.short = append(s.short, p)"
	unearned := patch(t, waiverRules, noted, noted+"; s.waiver = waiver{runID: p.RunID, acks: p.Acks, began: p.Began}")
	play(t, "broken", act(unearned), workload.NoDoubleGrant, history.Linearizable)
	play(t, "intact", act(nil))
}

// The primary loses its replicas, which are rightly waived, and then everything but one server. That is two faults, so
// two primaries may answer for a while, but only until the waiver expires.
func TestCheckerCatchesAWaiverThatNeverExpires(t *testing.T) {
	t.Parallel()
	act := func(overlay map[string]string, replicas int, grants bool) func(*scene) {
		return func(s *scene) {
			tr := setTrap(s, overlay, sentinel(rig.SentinelOptions{Replicas: replicas}))
			var links []rig.Link
			for _, replica := range tr.group.Replicas(tr.old) {
				links = append(links, rig.Link{tr.old.Process, replica.Process})
			}
			tr.network.Cut(links)
			rig.Eventually(s, "a waiver", func() bool { return tr.stale.Metric("tenure_shard_waiver") == 1 })

			tr.isolate(tr.old.Process, tr.stale.Process)
			expired := time.After(insync.WaiverLife)
			rig.Eventually(s, "a successor", func() bool { return tr.sentinel.Primary() != tr.old })
			tr.askSuccessor()
			<-expired
			tr.askOldPrimary(grants, 2*time.Second)
		}
	}
	endless := patch(t, waiverRules, "age < WaiverLife", "age < 1000*WaiverLife")
	play(t, "broken", act(endless, 1, true), workload.NoDoubleGrant, history.Linearizable)
	play(t, "broken, but one of two replicas is always needed", act(endless, 2, false))
	play(t, "intact", act(nil, 1, false))
}

// The primary, one sentinel and one server are cut off. Once another sentinel has picked the replica, all heals but the
// paths to those two. For a moment a majority of the sentinels vouches for the old primary while its replica is promoted.
func TestNoWaiverWhileAnElectedSentinelIsOutOfSight(t *testing.T) {
	t.Parallel()
	play(t, "intact", func(s *scene) {
		tr := setTrap(s, nil, sentinel(rig.SentinelOptions{Replicas: 1}))
		heir, others := tr.group.Replicas(tr.old)[0], tr.sentinels()[1:]
		side := []*rig.Process{tr.old.Process, tr.sentinels()[0].Process, tr.stale.Process}
		tr.isolate(side...)
		leader := -1
		rig.Eventually(s, "a sentinel to pick the replica", func() bool {
			leader = slices.IndexFunc(others, func(r *rig.Redis) bool { return strings.Contains(r.Output(), "+selected-slave") })
			return leader >= 0
		})
		tr.network.Cut(rig.Between(side, []*rig.Process{others[leader].Process, heir.Process}))
		tr.askOldPrimary(false, insync.WaiverLife)
		tr.askSuccessor()
	})
}

// The primary and a server are cut off for longer than repl-timeout. The primary then lists no replica, like a node that
// never had one.
func TestPrimaryThatHasDroppedItsReplicasIsNoShardOfOne(t *testing.T) {
	t.Parallel()
	play(t, "intact", func(s *scene) {
		tr := setTrap(s, nil, sentinel(rig.SentinelOptions{Replicas: 1}))
		tr.isolate(tr.old.Process, tr.stale.Process)
		tell(s, []*rig.Redis{tr.old}, "CONFIG", "SET", "repl-timeout", 2)
		rig.Eventually(s, "the primary to drop its replica", func() bool {
			return strings.Contains(tr.old.Client.Info(s.Context(), "replication").Val(), "connected_slaves:0")
		})
		tr.askOldPrimary(false, insync.ForgetAfter+2*insync.PromotionShows)
		tr.askSuccessor()
	})
}
