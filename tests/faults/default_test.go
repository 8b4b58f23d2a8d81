package faults

import (
	"cmp"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tenure-dev/tenure/tests/rig"
)

// column is a topology on which the servers run in the default mode.
type column struct {
	name     string
	replicas int
	cluster  bool
}

var columns = []column{
	{name: "Sentinel, one replica", replicas: 1},
	{name: "Sentinel, two replicas", replicas: 2},
	{name: "Cluster", replicas: 1, cluster: true},
}

func (c column) backend(node rig.RedisOptions, downAfter time.Duration) func(*testing.T) *backend {
	if c.cluster {
		return cluster(rig.ClusterOptions{Node: node, Replicas: c.replicas, DownAfter: downAfter})
	}
	return sentinel(rig.SentinelOptions{Node: node, Replicas: c.replicas, DownAfter: downAfter})
}

// graveFaults can change a primary or its replicas, so they strike only whole shards.
func (c column) graveFaults() []fault {
	faults := slices.Concat(outages, partitions, []fault{connectionsCut})
	if c.cluster {
		faults = append(faults, slotsMoved)
	}
	return faults
}

// defaultRun is all the deployments in the default mode. They stop together, once they have met the plan between them.
type defaultRun struct {
	plan
	downAfter time.Duration
	// copies is the number of deployments of each column, each on another build of Redis.
	copies int
	// storage is where Redis keeps its files. The long run has 22 nodes, whose syncs would queue for one disk.
	storage string
	flags   []string

	mu                    sync.Mutex
	callsMade, faultsMade int
	silences              silences
	results               []*result
}

func newDefaultRun(p plan) *defaultRun {
	// A busy machine can starve a primary for a second. Its failover would be a second fault, which nothing promises to
	// survive, so only the long run, which needs an idle machine, gives a primary up that soon. The short run also waits
	// longer for a slow replica, or its shards might never count as whole.
	if p.calls == 0 {
		return &defaultRun{plan: p, downAfter: 4 * time.Second, copies: 1, flags: []string{"--redis-timeout", "6s"}, silences: silences{}}
	}
	p.faults, p.interval, p.burst = p.calls/2000, 16*time.Millisecond, 30
	return &defaultRun{plan: p, downAfter: time.Second, copies: 2, storage: "/dev/shm", silences: silences{}}
}

func TestDefaultModeLosesNothing(t *testing.T) {
	t.Parallel()
	r, builds := newDefaultRun(readPlan(t)), rig.Builds(t)
	// A cleanup runs after the parallel subtests.
	t.Cleanup(func() {
		slices.SortFunc(r.results, func(a, b *result) int { return cmp.Compare(a.name, b.name) })
		t.Logf("seed %d, a primary is given up after %v\n\n%s\n%s", r.seed, r.downAfter, runsTable(r.results), r.silences.table())
	})
	for n := range r.copies * len(columns) {
		index := n % len(columns)
		build := builds[(r.seed+uint64(index+n/len(columns)))%uint64(len(builds))]
		t.Run(columns[index].name+" on "+build.Name, func(t *testing.T) {
			t.Parallel()
			r.run(t, index, build)
		})
	}
}

// hand returns the grave faults that a column meets in each lap. The short run deals them out among the columns.
func (r *defaultRun) hand(index int) (faults []fault) {
	for i, f := range columns[index].graveFaults() {
		if r.calls > 0 || (r.seed+uint64(i))%uint64(len(columns)) == uint64(index) {
			faults = append(faults, f)
		}
	}
	return faults
}

func (r *defaultRun) run(t *testing.T, index int, build rig.RedisBuild) {
	c, network := columns[index], rig.NewNetwork(t)
	d := deploy(t, c.name+" on "+build.Name, c.backend(rig.RedisOptions{Binary: build.Binary, Storage: r.storage}, r.downAfter), r.plan, r.flags...)
	d.network, d.downAfter = network, r.downAfter

	var slowestReturn time.Duration
	counted := 0
	inflict := func(f fault) {
		d.prober = d.startProber()
		slowestReturn = max(slowestReturn, d.inflict(f, false))
		silence := d.prober.stop()
		t.Logf("silent for %.1f s; %d calls so far", silence.Seconds(), len(d.calls))
		r.note(c, f, silence, len(d.calls)-counted)
		counted = len(d.calls)
		d.assertNoLoss(f)
	}
	lap := r.hand(index)
	for n := 0; (n < len(lap) || !r.done()) && !t.Failed(); n++ {
		if n%len(lap) == 0 {
			shuffle(d, lap)
		}
		// Shards take 6 s to count as whole again, and mild faults fill that time.
		for range 2 {
			inflict(pick(d, mildFaults))
		}
		d.backend.awaitWhole(t, d.servers...)
		inflict(lap[n%len(lap)].andRecovery())
	}
	result := d.judge(slowestReturn)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.results = append(r.results, result)
}

// andRecovery makes the fault last until Redis has repaired itself, because a node's return can cause a silence too.
func (f fault) andRecovery() fault {
	return fault{f.name, func(d *deployment) {
		f.strike(d)
		d.backend.group.WaitWhole()
	}}
}

// assertNoLoss also fails for a false alarm, because the recovery hold that follows is an outage.
func (d *deployment) assertNoLoss(after fault) {
	for _, server := range d.servers {
		assert.Zero(d.t, server.Metric("tenure_(redis_losses_total|recovery_hold_seconds)"),
			"%s counts a loss or shows a hold after: %s", server.Addr, after.name)
	}
}

func (r *defaultRun) note(c column, f fault, silence time.Duration, calls int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.callsMade += calls
	r.faultsMade++
	r.silences.add(c, f, silence)
}

func (r *defaultRun) done() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.callsMade >= r.calls && r.faultsMade >= r.faults
}
