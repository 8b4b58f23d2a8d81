package insync

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// singleFaults are those that the promise covers. Each strikes a whole shard.
var singleFaults = map[string]func(*world){
	"a process dies": func(w *world) { pick(w, w.hosts()).frozen = true },
	"a node and a sentinel die with their host": func(w *world) {
		pick(w, w.nodes).frozen, pick(w, w.sentinels).frozen = true, true
	},
	"a process is paused": func(w *world) {
		paused := pick(w, w.hosts())
		paused.frozen = true
		w.runUpTo(8 * time.Second)
		paused.frozen = false
	},
	"a planned failover": func(w *world) {
		leader := pick(w, w.sentinels)
		w.epoch++
		leader.votedIn = w.epoch
		w.beginFailover(leader)
	},
	"a partition that stays": partition,
	"a partition that heals path by path": func(w *world) {
		partition(w)
		for range 1 + w.random.IntN(3) {
			w.runUpTo(3 * time.Second)
			for range w.random.IntN(40) {
				w.healed[[2]*host{pick(w, w.hosts()), pick(w, w.hosts())}] = true
			}
		}
	},
}

func partition(w *world) {
	for _, h := range w.hosts() {
		h.group = w.random.IntN(2)
	}
}

func pick[T any](w *world, from []T) T { return from[w.random.IntN(len(from))] }

func (w *world) runUpTo(d time.Duration) { w.run(w.within(d).Sub(w.now)) }

// simulate runs a fault on many seeds, with one replica and with two, and calls check on each outcome.
func simulate(t *testing.T, seeds uint64, fault func(*world), flaw flaw, check func(w *world, about string)) {
	for seed := range seeds {
		w := newWorld(seed, 1+int(seed%2), flaw)
		w.run(1500 * time.Millisecond)
		require.NotEmpty(t, w.acknowledged)
		w.runUpTo(time.Second)
		fault(w)
		w.run(15 * time.Second)
		check(w, fmt.Sprint("seed ", seed))
	}
}

func TestNoSingleFaultLosesAWriteOrStopsService(t *testing.T) {
	for name, fault := range singleFaults {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			seeds := uint64(200)
			if name == "a partition that heals path by path" {
				seeds = 2000
			}
			simulate(t, seeds, fault, nil, func(w *world, about string) {
				// A failover can come at any time after a partial heal, and service takes a few seconds to follow.
				settled := w.primary()
				w.run(6 * time.Second)
				require.Zero(t, w.lost(), about)
				for _, i := range w.instances {
					if w.primary() == settled && w.shouldServe(i) {
						require.Less(t, w.now.Sub(i.lastAnswer), time.Second, about)
					}
				}
			})
		})
	}
}

// shouldServe reports whether an instance reaches the primary and a majority of the sentinels that do, and the primary
// has its least count of replicas.
func (w *world) shouldServe(i *instance) bool {
	primary, confirming := w.primary(), 0
	for _, s := range w.sentinels {
		if s.primary == primary && w.reaches(&i.host, &s.host) && w.reaches(&s.host, &primary.host) {
			confirming++
		}
	}
	return confirming >= 2 && w.reaches(&i.host, &primary.host) && w.replicate(primary) >= min(len(w.nodes)-2, 1)
}

// Each of these takes one rule away, and must lose writes. Otherwise the simulation would show nothing.
func TestSimulationLosesWritesWithoutEachRule(t *testing.T) {
	for name, flaw := range map[string]flaw{
		"a waiver needs no evidence": func(w *world, p *Poll) {
			p.Voters, p.Ballots = 1, []Ballot{{InTouch: w.now}}
		},
		"a majority lowers the count at once": func(_ *world, p *Poll) {
			p.Voters = max(len(p.Ballots), 2)
		},
		"an old ping is evidence": func(w *world, p *Poll) {
			for i := range p.Ballots {
				p.Ballots[i].InTouch = w.now
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			lost := 0
			for seed := uint64(0); lost == 0 && seed < 4000; seed++ {
				w := newWorld(seed, 1+int(seed%2), flaw)
				w.run(2 * time.Second)
				singleFaults["a partition that heals path by path"](w)
				w.run(10 * time.Second)
				lost = w.lost()
			}
			require.NotZero(t, lost)
		})
	}
}
