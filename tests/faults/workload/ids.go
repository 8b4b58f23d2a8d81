package workload

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tenure-dev/tenure/client"
	"github.com/tenure-dev/tenure/tests/faults/history"
)

// IssuedOnce is the promise of sequences and short codes.
const IssuedOnce = "no ID or code is issued twice"

// IDs races to reserve blocks of a sequence, or to take codes from a pool. A block has Room IDs from Number on, and
// Value is the codes with spaces between them.
var IDs = Workload{play: playIDs, Spec: history.Spec{
	Workload: "ids",
	Promises: []history.Promise{{Name: IssuedOnce, Check: issuedOnce}},
	Model:    history.NewModel(reservations, stepSequence),
}}

// poolLife is long, because each new pool costs Redis a whole refill.
const poolLife = 10 * time.Second

func playIDs(r Round) {
	r, _ = r.shared()
	issue := Round.reserveIDs
	if r.oneIn(3) {
		r.key, issue = fmt.Sprint("pool.", int64(time.Duration(history.Now())/poolLife)), Round.takeCodes
	}
	r.race(1+r.rand.IntN(2), func(r Round) { issue(r) })
	r.later(func() history.Call { return issue(r) })
}

func (r Round) reserveIDs() history.Call {
	return r.call(history.Call{Op: "reserve"}, func(ctx context.Context, c *history.Call) error {
		first, last, err := r.sdk.ReserveIDs(ctx, r.key, client.SequenceOptions{BlockSize: 1 + r.rand.IntN(10)})
		c.Number, c.Room = first, int(last-first+1)
		return err
	})
}

// takeCodes asks for codes so short that refills often draw one that the pool has had.
func (r Round) takeCodes() history.Call {
	return r.call(history.Call{Op: "take"}, func(ctx context.Context, c *history.Call) error {
		codes, err := r.sdk.TakeShortCodes(ctx, r.key, client.ShortCodeOptions{BlockSize: 1 + r.rand.IntN(20), Length: 3})
		c.Value = strings.Join(codes, " ")
		return err
	})
}

func issuedOnce(calls []history.Call) error {
	owners := map[string]history.Call{}
	for _, c := range calls {
		if c.Outcome != history.OK {
			continue
		}
		ids := strings.Fields(c.Value)
		for i := range int64(c.Room) {
			ids = append(ids, strconv.FormatInt(c.Number+i, 10))
		}
		for _, id := range ids {
			if owner, taken := owners[id]; taken {
				return fmt.Errorf("%s went to %v and to %v", id, owner, c)
			}
			owners[id] = c
		}
	}
	return nil
}

// reservations are the calls that have an order. One that went unanswered can only leave a gap, which is allowed.
func reservations(calls []history.Call) []history.Call {
	return slices.DeleteFunc(calls, func(c history.Call) bool { return !c.Did("reserve") })
}

// stepSequence's state is the last ID reserved.
func stepSequence(last int64, c history.Call) (bool, int64) {
	return c.Number > last, c.Number + int64(c.Room) - 1
}
