package workload_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/tests/faults/history"
	"github.com/tenure-dev/tenure/tests/faults/workload"
)

type call = history.Call

const (
	refused, unknown = history.Refused, history.Unknown
	linearizable     = history.Linearizable
)

// example is a made-up history on one key, and the promises that it breaks. A call's outcome is OK unless it is given.
// Calls without times follow each other: the first runs from 10 to 15, the second from 20 to 25, and so on.
type example struct {
	calls  []call
	broken []string
}

func sound(calls ...call) example { return example{calls: calls} }

func (e example) but(broken ...string) example { return example{e.calls, broken} }

func check(t *testing.T, w workload.Workload, examples map[string]example) {
	failed := map[string]bool{}
	for name, e := range examples {
		t.Run(name, func(t *testing.T) {
			for i := range e.calls {
				c := &e.calls[i]
				if c.Workload = w.Workload; c.End == 0 {
					c.Start, c.End = history.Time(10*i+10), history.Time(10*i+15)
				}
				if c.Outcome == "" {
					c.Outcome = history.OK
				}
			}
			var found []string
			for _, v := range workload.Check(e.calls) {
				found = append(found, v.Promise.Name)
			}
			require.ElementsMatch(t, e.broken, found)
		})
		for _, promise := range e.broken {
			failed[promise] = true
		}
	}
	for _, promise := range w.Promises {
		require.True(t, failed[promise.Name], "no example breaks %q", promise.Name)
	}
}

func ending(outcome history.Outcome, c call) call {
	c.Outcome = outcome
	return c
}

func during(start, end history.Time, c call) call {
	c.Start, c.End = start, end
	return c
}

func TestLockChecks(t *testing.T) {
	grant := func(ref string, fence int64, room int, until history.Time) call {
		return call{Op: "acquire", Ref: ref, Number: fence, Room: room, Until: until}
	}
	release := func(ref string, until history.Time) call { return call{Op: "release", Ref: ref, Until: until} }
	a, b := grant("a", 1, 1, 100), grant("b", 2, 1, 100)
	check(t, workload.Locks, map[string]example{
		"in turn":                   sound(a, release("a", 100), b),
		"after a lost release":      sound(a, ending(unknown, release("a", 100)), b),
		"after a lost grant":        sound(ending(unknown, a), b),
		"after the deadline":        sound(grant("a", 1, 1, 18), b, ending(refused, release("a", 18))),
		"a dead grant returns late": sound(during(10, 90, grant("a", 1, 1, 18)), b),
		"two of two":                sound(grant("a", 1, 2, 100), grant("b", 2, 2, 100)),

		"two holders":               sound(a, b).but(workload.NoDoubleGrant, linearizable),
		"before a renewed deadline": sound(grant("a", 1, 1, 18), b, release("a", 100)).but(workload.NoDoubleGrant, linearizable),
		"a writer beside a reader":  sound(grant("a", 1, 1000, 100), b).but(workload.NoDoubleGrant, linearizable),
		"a reader beside a writer":  sound(a, grant("b", 2, 1000, 100)).but(workload.NoDoubleGrant, linearizable),
		"three of two": sound(grant("a", 1, 2, 100), grant("b", 2, 2, 100), grant("c", 3, 2, 100)).
			but(workload.NoDoubleGrant, linearizable),
		"a lower fence":  sound(b, release("b", 100), a).but(workload.FencesRise, linearizable),
		"an equal fence": sound(a, release("a", 100), grant("b", 1, 1, 100)).but(workload.FencesRise),
		"a lower fence for a waiter that held later": sound(b, release("b", 100), during(1, 40, a)).but(linearizable),
		"lost early": sound(a, ending(refused, release("a", 100))).but(workload.LeaseLasts),
	})
}

func TestOperationChecks(t *testing.T) {
	begin := func(ref string, attempt int64, until history.Time) call {
		return call{Op: "begin", Ref: ref, Number: attempt, Room: 1, Until: until}
	}
	complete := func(ref string, attempt int64) call {
		return call{Op: "complete", Ref: ref, Number: attempt, Value: ref}
	}
	replay := func(result string) call { return call{Op: "replay", Value: result} }
	a, lapsed, b := begin("a", 1, 100), begin("a", 1, 18), begin("b", 2, 100)
	check(t, workload.Operations, map[string]example{
		"replayed":                 sound(a, ending(refused, replay("")), complete("a", 1), replay("a")),
		"abandoned":                sound(a, call{Op: "abandon", Ref: "a"}, b, complete("b", 2)),
		"taken over":               sound(lapsed, b, ending(refused, complete("a", 1)), complete("b", 2)),
		"a lost completion stored": sound(a, ending(unknown, complete("a", 1)), replay("a")),
		"a lost completion lost":   sound(a, ending(unknown, complete("a", 1)), b, complete("b", 2), replay("b")),

		"two workers":          sound(a, b).but(workload.OneWorker),
		"another result":       sound(a, complete("a", 1), replay("b")).but(workload.ResultStays, linearizable),
		"run again":            sound(a, complete("a", 1), b).but(workload.ResultStays, linearizable),
		"completed by a loser": sound(lapsed, b, complete("a", 1)).but(linearizable),
		"an attempt repeats":   sound(lapsed, begin("b", 1, 100)).but(linearizable),
		"in progress again":    sound(a, complete("a", 1), ending(refused, replay(""))).but(linearizable),
	})
}

func TestTokenChecks(t *testing.T) {
	issue, consume, peek := call{Op: "issue", Value: "p"}, call{Op: "consume", Value: "p"}, call{Op: "peek", Value: "p"}
	miss, lost := call{Op: "consume", Outcome: refused}, call{Op: "consume", Outcome: unknown}
	check(t, workload.Tokens, map[string]example{
		"spent":                sound(issue, peek, consume, miss),
		"a lost consume spent": sound(issue, lost, peek, miss),
		"a lost consume lost":  sound(issue, lost, consume),

		"twice":           sound(issue, consume, consume).but(workload.ConsumedOnce, linearizable),
		"twice at once":   sound(issue, consume, during(20, 25, consume)).but(workload.ConsumedOnce, linearizable),
		"after a revoke":  sound(issue, call{Op: "revoke"}, consume).but(workload.ConsumedOnce, linearizable),
		"after a miss":    sound(issue, lost, miss, peek).but(workload.ConsumedOnce, linearizable),
		"vanished":        sound(issue, miss).but(workload.TokenLasts, linearizable),
		"another payload": sound(issue, call{Op: "consume", Value: "q"}).but(linearizable),
	})
}

func TestSessionChecks(t *testing.T) {
	get := func(ref, data string, version int64) call {
		return call{Op: "get", Ref: ref, Value: data, Number: version}
	}
	create, first := call{Op: "create", Ref: "a", Value: "x"}, get("a", "x", 1)
	update, stale := call{Op: "update", Ref: "a", Value: "y", Number: 1}, call{Op: "stale update", Ref: "a", Number: 1}
	rotate, revoke, revokeAll := call{Op: "rotate", Ref: "a", Value: "b"}, call{Op: "revoke", Ref: "a"}, call{Op: "revoke all"}
	miss := ending(refused, first)
	check(t, workload.Sessions, map[string]example{
		"a whole life":    sound(create, update, stale, rotate, miss, get("b", "y", 2), revokeAll, ending(refused, revokeAll)),
		"a lost rotation": sound(create, ending(unknown, rotate), first, miss, revokeAll),
		"a lost update":   sound(create, ending(unknown, update), first, get("a", "y", 2)),

		"back after a revoke":     sound(create, revoke, first).but(workload.NeverReturns, linearizable),
		"back after revoking all": sound(create, revokeAll, first).but(workload.NeverReturns, linearizable),
		"back after a rotation":   sound(create, rotate, first).but(workload.NeverReturns, linearizable),
		"vanished":                sound(create, miss).but(workload.SessionLasts, linearizable),
		"a new token vanished":    sound(create, rotate, ending(refused, get("b", "", 0))).but(workload.SessionLasts, linearizable),
		"an update forgotten":     sound(create, update, first).but(linearizable),
		"two updates of one":      sound(create, update, update).but(linearizable),
		"stale for no reason":     sound(create, stale).but(linearizable),
	})
}
