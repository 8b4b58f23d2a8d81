package workload_test

import (
	"testing"

	"github.com/tenure-dev/tenure/tests/faults/workload"
)

func TestCounterChecks(t *testing.T) {
	add := func(delta int64, value string) call { return call{Op: "add", Number: delta, Value: value} }
	get := func(value string) call { return call{Op: "get", Value: value} }
	reset := func(value string) call { return call{Op: "reset", Value: value} }
	first, unsure := add(1, "1"), ending(unknown, add(0x10, ""))

	check(t, workload.Counters, map[string]example{
		"adds and a reset":               sound(first, add(0x10, "11"), reset("11"), add(0x100, "100"), get("100")),
		"an unknown add that never came": sound(first, unsure, get("1")),
		"an unknown add that came late":  sound(first, unsure, get("1"), get("11")),
		"an unknown reset":               sound(first, ending(unknown, reset("")), get("0")),
		"an add applied twice":           sound(first, add(0x10, "21")).but(workload.AddedOnce, linearizable),
		"an unknown add applied twice":   sound(first, unsure, get("21")).but(workload.AddedOnce, linearizable),
		"a lost add":                     sound(first, add(0x10, "11"), get("1")).but(workload.AddLasts, linearizable),
		"an add that a reset dropped":    sound(first, add(0x10, "11"), reset("1"), get("0")).but(workload.AddLasts, linearizable),
		"a loss before an unknown reset": sound(first, get("0"), ending(unknown, reset(""))).but(workload.AddLasts, linearizable),
		"a forgotten reset":              sound(first, reset("1"), get("1")).but(linearizable),
	})
}
