// Package fair shares a limited thing, such as memory or places in a queue, among owners that nobody has listed.
package fair

import "sync"

// Budget lets an owner hold no more than it leaves free for the others. So an owner that is alone can have its whole
// share, two greedy ones get two thirds of a share each, and whoever holds the most is the first to be refused. However
// many owners press, some room stays for one that holds little, and all together hold less than two shares.
//
// Network switches divide their buffers by this rule, under the name of a dynamic threshold. It is safe for concurrent use.
type Budget struct {
	share int

	mu    sync.Mutex
	total int
	// overdrawn is the part of total by which owners are past their share. It must not make others be refused.
	overdrawn int
	held      map[string]int // by owner
}

// NewBudget makes a Budget in which one owner can hold at most share.
func NewBudget(share int) *Budget { return &Budget{share: share, held: map[string]int{}} }

// Take reports whether the owner may hold n more, and if so counts that until Return. An owner that holds nothing may
// have all that is free, or a single large request could never be served.
func (b *Budget) Take(owner string, n int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	held, free := b.held[owner], 2*b.share-(b.total-b.overdrawn)-n
	if free < 0 || held > 0 && held+n > free {
		return false
	}
	b.add(owner, n)
	return true
}

// Force counts what the owner holds already, and so cannot be refused.
func (b *Budget) Force(owner string, n int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.add(owner, n)
}

// Return undoes Take or Force.
func (b *Budget) Return(owner string, n int) { b.Force(owner, -n) }

// Total is what all owners hold.
func (b *Budget) Total() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.total
}

func (b *Budget) add(owner string, n int) {
	b.total += n
	b.overdrawn += max(b.held[owner]+n-b.share, 0) - max(b.held[owner]-b.share, 0)
	if held := b.held[owner] + n; held == 0 {
		delete(b.held, owner)
	} else {
		b.held[owner] = held
	}
}
