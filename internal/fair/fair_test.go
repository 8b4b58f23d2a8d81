package fair

import (
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// fill takes one at a time for each owner in turn, until all are refused.
func fill(b *Budget, owners ...string) {
	for took := true; took; {
		took = false
		for _, owner := range owners {
			took = b.Take(owner, 1) || took
		}
	}
}

func TestOwnerThatIsAloneGetsItsWholeShare(t *testing.T) {
	b := NewBudget(300)
	fill(b, "a")
	require.Equal(t, 300, b.Total())
	b.Return("a", 300)
	require.Empty(t, b.held)
}

func TestHeaviestIsRefusedFirstAndGreedyOwnersEndUpEqual(t *testing.T) {
	b := NewBudget(300)
	fill(b, "a")
	require.True(t, b.Take("b", 100))
	for range 200 {
		b.Return("a", 1)
		fill(b, "b", "a")
	}
	require.InDelta(t, 200, b.held["a"], 1)
	require.InDelta(t, 200, b.held["b"], 1)
}

func TestCrowdLeavesRoomForANewcomerAndStaysUnderTwoShares(t *testing.T) {
	b := NewBudget(1000)
	var crowd []string
	for i := range 50 {
		crowd = append(crowd, strconv.Itoa(i))
	}
	fill(b, crowd...)
	fill(b, "newcomer")
	require.Greater(t, b.held["newcomer"], 10)
	require.Less(t, b.Total(), 2000)
}

func TestOwnerThatIsForcedPastItsShareTakesNoRoomFromOthers(t *testing.T) {
	b := NewBudget(300)
	b.Force("a", 1000)
	fill(b, "a", "b")
	require.Equal(t, map[string]int{"a": 1000, "b": 150}, b.held)
	b.Return("a", 1000)
	require.Zero(t, b.overdrawn)
}

func TestAccountReturnsWhatItHoldsOnceAndThenCountsNothing(t *testing.T) {
	b := NewBudget(10)
	var a, beside Account
	a.Open(b, "a")
	require.True(t, a.Take(6))
	require.False(t, a.Take(6))
	a.Force(6)
	a.Return(1)
	require.Equal(t, 11, b.Total())
	a.Close()
	a.Close()
	a.Force(3)
	require.Zero(t, b.Total())
	beside.OpenBeside(&a)
	beside.Force(2)
	require.Equal(t, map[string]int{"a": 2}, b.held)
}

func TestLightOwnerWaitsForOneItemOfAHeavyOne(t *testing.T) {
	var q Queue[string]
	for range 1000 {
		q.Push("heavy", "heavy", 10*time.Millisecond)
	}
	for range 100 {
		q.Push("light", "light", 20*time.Microsecond)
	}
	require.Equal(t, "heavy", q.Pop())
	for range 100 {
		require.Equal(t, "light", q.Pop())
	}
}

func TestQueueKeepsEachOwnersOrderAndSharesWorkEvenly(t *testing.T) {
	type item struct {
		owner, number int
		work          time.Duration
	}
	random := rand.New(rand.NewPCG(1, 2))
	const largest = time.Millisecond
	var q Queue[item]
	var pushed, popped [4]int
	var done [4]time.Duration
	push := func(owner int) {
		work := 1 + time.Duration(random.Int64N(int64(largest>>owner)))
		q.Push(strconv.Itoa(owner), item{owner, pushed[owner], work}, work)
		pushed[owner]++
	}
	pop := func() int {
		it := q.Pop()
		require.Equal(t, popped[it.owner], it.number)
		popped[it.owner]++
		done[it.owner] += it.work
		return it.owner
	}
	for owner := range 8 {
		push(owner % 4)
	}
	for range 5000 {
		push(pop())
	}
	for _, work := range done {
		require.InDelta(t, done[0], work, float64(largest+2*quantum))
	}
	for range 5000 { // Owners now come and go.
		if q.Work() == 0 || random.IntN(5) < 2 {
			push(random.IntN(4))
		} else {
			pop()
		}
	}
	for q.Work() > 0 {
		pop()
	}
	require.Equal(t, pushed, popped)
	require.Empty(t, q.lines)
}
