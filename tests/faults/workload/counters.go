package workload

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/tenure-dev/tenure/client"
	"github.com/tenure-dev/tenure/tests/faults/history"
)

// The promises of counters.
const (
	AddedOnce = "no add is applied twice"
	AddLasts  = "an acknowledged add lasts until a reset returns it"
)

// Counters races adds, reads and resets. Number is an add's delta, and Value the counter in hexadecimal, as the call
// saw it. Each add on a key has a hexadecimal digit to itself, so a value shows how often each was applied.
var Counters = Workload{play: playCounters, Spec: history.Spec{
	Workload: "counters",
	Promises: []history.Promise{
		// An add and its receipt are one write, so Redis forgets both or neither.
		{Name: AddedOnce, Always: true, Check: addedOnce},
		{Name: AddLasts, Check: addLasts},
	},
	Model: history.NewModel(withoutUnsettled("get"), stepCounter),
}}

func playCounters(r Round) {
	var adds atomic.Int64
	add := func(r Round) { r.addCounter(1 << (4 * (adds.Add(1) - 1))) }
	add(r)
	r.age()
	r.race(1+r.rand.IntN(4), func(r Round) {
		switch r.rand.IntN(6) {
		case 0:
			r.count("reset", 0, func(ctx context.Context) (int64, error) { return r.sdk.ResetCounter(ctx, r.key) })
		case 1:
			r.getCounter()
		default:
			add(r)
		}
	})
	r.later(r.getCounter)
}

func (r Round) addCounter(delta int64) {
	r.count("add", delta, func(ctx context.Context) (int64, error) {
		change, err := r.sdk.AddCounter(ctx, r.key, delta, client.CounterOptions{TTL: longTTL})
		return change.Value, err
	})
}

func (r Round) getCounter() history.Call {
	return r.count("get", 0, func(ctx context.Context) (int64, error) {
		values, err := r.sdk.GetCounters(ctx, r.key)
		if err != nil {
			return 0, err
		}
		return values[0], nil
	})
}

func (r Round) count(op string, delta int64, do func(context.Context) (int64, error)) history.Call {
	return r.call(history.Call{Op: op, Number: delta}, func(ctx context.Context, c *history.Call) error {
		value, err := do(ctx)
		if err == nil {
			c.Value = strconv.FormatInt(value, 16)
		}
		return err
	})
}

// timesSeen is how often an add had been applied in the value that a call saw. It is 0 if the call saw none.
func timesSeen(add, by history.Call) int64 {
	value, _ := strconv.ParseInt(by.Value, 16, 64)
	return value / add.Number % 16
}

func addedOnce(calls []history.Call) error {
	for _, add := range calls {
		for _, reading := range calls {
			if add.Op == "add" && timesSeen(add, reading) > 1 {
				return fmt.Errorf("%v has %v more than once", reading, add)
			}
		}
	}
	return nil
}

func addLasts(calls []history.Call) error {
	for _, add := range calls {
		for _, reading := range calls {
			if !add.Did("add") || reading.Outcome != history.OK || reading.Start <= add.End || timesSeen(add, reading) > 0 {
				continue
			}
			took := func(c history.Call) bool {
				return c.Op == "reset" && c.Start <= reading.End && (!c.Settled() || timesSeen(add, c) > 0)
			}
			if !slices.ContainsFunc(calls, took) {
				return fmt.Errorf("%v lacks %v, which no reset had taken", reading, add)
			}
		}
	}
	return nil
}

func stepCounter(value int64, c history.Call) (bool, int64) {
	value += c.Number
	possible := !c.Settled() || c.Value == strconv.FormatInt(value, 16)
	if c.Op == "reset" {
		value = 0
	}
	return possible, value
}
