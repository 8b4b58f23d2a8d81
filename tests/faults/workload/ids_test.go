package workload_test

import (
	"testing"

	"github.com/tenure-dev/tenure/tests/faults/workload"
)

func TestIDChecks(t *testing.T) {
	reserve := func(first int64, count int) call { return call{Op: "reserve", Number: first, Room: count} }
	take := func(codes string) call { return call{Op: "take", Value: codes} }
	check(t, workload.IDs, map[string]example{
		"adjacent blocks":            sound(reserve(1, 5), reserve(6, 1), reserve(7, 2)),
		"gaps of unanswered calls":   sound(ending(unknown, reserve(0, 1)), ending(unknown, reserve(0, 1)), reserve(9, 1)),
		"racing blocks in any order": sound(during(10, 30, reserve(6, 5)), during(20, 40, reserve(1, 5))),
		"blocks that share an ID":    sound(reserve(1, 5), reserve(5, 5)).but(workload.IssuedOnce, linearizable),
		"a sequence that falls":      sound(reserve(6, 5), reserve(1, 5)).but(linearizable),
		"different codes":            sound(take("abc abC"), take("Abc")),
		"a code in two takes":        sound(take("abc def"), take("ghi def")).but(workload.IssuedOnce),
		"a code twice in one take":   sound(take("abc abc")).but(workload.IssuedOnce),
	})
}
