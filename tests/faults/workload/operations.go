package workload

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tenure-dev/tenure/client"
	"github.com/tenure-dev/tenure/tests/faults/history"
)

// The promises of idempotent operations.
const (
	OneWorker   = "one worker at a time attempts an operation"
	ResultStays = "an operation's stored result never changes"
)

// Operations races duplicates through Once. A Once that runs its work is two calls: a begin, and then a complete or an
// abandon. One that does not is a replay. Ref names the claim, Number is the attempt, Until the claim's deadline, and
// Value the result.
var Operations = Workload{play: playOperations, Spec: history.Spec{
	Workload: "operations",
	Promises: []history.Promise{
		{Name: OneWorker, Check: func(calls []history.Call) error { return noOverlap(holds(calls, "begin")) }},
		{Name: ResultStays, Check: resultStays},
	},
	Model: history.NewModel(operationEvents, stepOperation),
}}

var errWorkFailed = errors.New("the work failed")

func playOperations(r Round) {
	if r.oneIn(2) {
		r, _ = r.shared()
	}
	r.race(2, func(r Round) {
		options := client.OnceOptions{ClaimTTL: r.shortTTL(), Wait: 2 * time.Second, NoWait: r.oneIn(4)}
		r.once(options, func() bool {
			r.work(options.ClaimTTL)
			return !r.oneIn(3)
		})
	})
	r.later(func() history.Call {
		return r.once(client.OnceOptions{ClaimTTL: time.Second, NoWait: true}, func() bool { return true })
	})
}

// once gives each attempt that succeeds a result of its own, so that a second stored result would show.
func (r Round) once(options client.OnceOptions, succeeds func() bool) history.Call {
	ctx, cancel := context.WithTimeout(context.Background(), r.timeout)
	defer cancel()
	c := r.begin(history.Call{Op: "replay"})
	var attempt client.Attempt
	result, err := r.sdk.Once(ctx, r.key, options, func(_ context.Context, a client.Attempt) ([]byte, error) {
		attempt = a
		c.Op, c.Ref, c.Number, c.Room, c.Until = "begin", r.newRef(), a.Number, 1, history.At(a.Deadline())
		r.end(c, nil)
		succeeded := succeeds()
		// Storing the outcome outlasts the context by design. It starts no attempt later than RetryFor from now.
		r.timeout = r.Caller.timeout + r.attemptTimeout
		c = r.begin(history.Call{Op: "abandon", Ref: c.Ref, Number: a.Number})
		if !succeeded {
			return nil, errWorkFailed
		}
		c.Op, c.Value = "complete", "result of "+c.Ref
		return []byte(c.Value), nil
	})
	if c.Op == "replay" {
		c.Value = string(result)
		return r.end(c, err, client.ErrInProgress)
	}
	c.Until = history.At(attempt.Deadline())
	if errors.Is(err, errWorkFailed) {
		err = nil
	}
	return r.end(c, err, client.ErrClaimLost)
}

func stored(c history.Call) bool { return c.Did("complete") || c.Did("replay") }

func resultStays(calls []history.Call) error {
	if first := slices.IndexFunc(calls, stored); first >= 0 {
		differs := func(c history.Call) bool { return stored(c) && c.Value != calls[first].Value }
		if other := slices.IndexFunc(calls, differs); other >= 0 {
			return errors.New(calls[other].String() + " differs from " + calls[first].String())
		}
	}
	return noneAfter(calls, func(earlier, later history.Call) bool { return stored(earlier) && later.Did("begin") })
}

// operationEvents leaves out the ends of claims that stored nothing, and begins that nobody learnt of. Those only use
// up attempt numbers.
func operationEvents(calls []history.Call) []history.Call {
	return slices.DeleteFunc(withoutUnsettled("replay")(calls), func(c history.Call) bool {
		return c.Op == "abandon" || c.Op == "complete" && c.Outcome == history.Refused
	})
}

type operationState struct {
	Attempt int64
	Result  string
}

func stepOperation(s operationState, c history.Call) (bool, operationState) {
	switch c.Op {
	case "begin":
		return s.Result == "" && c.Number > s.Attempt, operationState{Attempt: c.Number}
	case "complete":
		return judge(c, s.Result == "" && c.Number == s.Attempt, s, operationState{Attempt: s.Attempt, Result: c.Value})
	}
	// A replay that found the operation in progress has no Value.
	return c.Value == s.Result && (c.Outcome == history.Refused) == (s.Result == ""), s
}
