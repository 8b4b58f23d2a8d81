//go:build isolation

package isolation

import (
	"cmp"
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tenure-dev/tenure/tests/isolation/worst"
	"github.com/tenure-dev/tenure/tests/rig"
)

const longestAllowed = 10 * time.Millisecond

// outcome is what one worst call did.
type outcome struct {
	worst.Case
	longestScript time.Duration
	done, refused int64
	// busy is the share of the flood's time that Redis spent in scripts.
	busy         float64
	prompt, late fate
	serverMemory int
}

func TestNoMethodCostsALease(t *testing.T) {
	reportMachine(t)
	var outcomes []outcome
	defer func() { reportWalk(outcomes) }()
	walk(t, worst.Dial(t, rig.StartServerWith(t, rig.ServerOptions{Binary: *serverBinary}).Addr, 1)[0], func(t *testing.T, c worst.Case) {
		outcomes = append(outcomes, flood(t, c))
	})
}

// flood floods two servers of one Redis at once. One hears Redis promptly, and the other late. Each has its bystanders.
func flood(t *testing.T, c worst.Case) outcome {
	s := newStage(t)
	prompt := s.startServer()
	late, slowDown := s.startLateServer()
	o := outcome{Case: c}
	var call *worst.Call
	o.longestScript, call = s.timeScripts(prompt, c)
	assert.LessOrEqual(t, o.longestScript, longestAllowed, "the longest script")

	lateHolders, promptHolders := late.startBystanders(""), prompt.startBystanders("")
	slowDown()
	floods := []*worst.Flood{call.Flood(prompt.conns), call.Flood(late.conns)}
	o.busy = s.busyDuring(func() { time.Sleep(*floodTime) })
	// The bystanders unlock while the flood goes on, so a release has to get through too.
	o.prompt, o.late = promptHolders.leave(), lateHolders.leave()
	for _, f := range floods {
		f.Cancel()
	}
	for _, f := range floods {
		assert.NoError(t, f.Stop(), "a call of the flood")
		o.done, o.refused = o.done+f.Done.Load(), o.refused+f.Refused.Load()
	}
	// Calls that are done in slices take turns, so in a short flood perhaps none ends. Watchers that stay never do.
	assert.True(t, o.done > 0 || o.busy > 0.25, "the flood did nothing: %d calls were refused", o.refused)
	o.serverMemory = max(prompt.peakMemory(), late.peakMemory())
	return o
}

// timeScripts makes a call alone, and returns the time of its longest script. Whatever else the machine does can only add
// to that, so a long time is measured again and the least counts. It also returns a call that is ready for a flood.
func (s *stage) timeScripts(server *instance, c worst.Case) (least time.Duration, call *worst.Call) {
	var site *worst.Site
	discard := func() {}
	prepare := func() {
		discard()
		ctx, cancel := context.WithCancel(s.t.Context())
		site, discard = worst.NewSite(ctx, s.t, server.conns[0]), cancel
		call = site.Prepare(c)
	}
	prepare()
	s.t.Cleanup(func() { discard() })
	for run := 1; ; run++ {
		scripts := append(scriptsDuring(s.t, s.redis, site.Namespace, 50*time.Microsecond, call.First), script{})
		longest := slices.MaxFunc(scripts, func(a, b script) int { return cmp.Compare(a.took, b.took) }).took
		if run == 1 || longest < least {
			least = longest
		}
		if c.Spends {
			prepare()
		}
		if least < longestAllowed/4 || run >= 3 && least <= longestAllowed || run == 5 {
			return least, call
		}
	}
}
