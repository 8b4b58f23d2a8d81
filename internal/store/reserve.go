package store

import (
	"fmt"
	"math/rand/v2"
	"sync/atomic"
)

// errReserved is what Run makes of the reply from reserve.lua.
var errReserved = fmt.Errorf("%w: recipes leave the last part of Redis's maxmemory to locks, operations, sessions and tokens", ErrFull)

const (
	// A write of this many bytes always asks Redis for its memory, which costs little beside storing them.
	checkedSize = 1 << 10
	// Of the smaller writes, one in this many asks. Chance picks it, or a regular mix of calls could hide one kind.
	checkedEvery = 64
	// After a refusal, and when the instance starts, this many in a row ask. While Redis stays full, each is refused and
	// starts the count again, so none slips through.
	checkedInARow = 10_000
)

// reserveChecks chooses the calls for which reserve.lua asks Redis how full it is. Asking for all would double the cost
// of a counter or a rate limit.
type reserveChecks struct{ sinceRefusal atomic.Int64 }

// sizeToCheck gives reserve.lua its argument.
func (r *reserveChecks) sizeToCheck(size int) int {
	if n := r.sinceRefusal.Add(1); size >= checkedSize || n <= checkedInARow || rand.N(checkedEvery) == 0 {
		return max(size, 1)
	}
	return 0
}

func (r *reserveChecks) noteRefusal() { r.sinceRefusal.Store(0) }
