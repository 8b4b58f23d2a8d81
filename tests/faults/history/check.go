package history

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"
)

// Promise is a plain invariant over the calls on one key.
type Promise struct {
	Name string
	// Always says that it holds even when Redis forgets what it acknowledged.
	Always bool
	// Check gets the calls in the order of their starts, and describes the first breach.
	Check func([]Call) error
}

// Spec is what the calls of one workload must satisfy, key by key.
type Spec struct {
	Workload string
	Promises []Promise
	Model    Model
}

// The promises that every workload makes.
const (
	EndsByDeadline = "every call ends by its deadline"
	KnownErrors    = "a fault causes only the documented errors"
	Linearizable   = "the history is linearizable"
)

// grace is how long a call may take to return after its deadline, not counting the time that its process stood still.
const grace = time.Second

// All returns the spec's own promises and those that every workload makes.
func (s Spec) All() []Promise {
	return append(slices.Clone(s.Promises),
		Promise{Name: Linearizable, Check: s.Model.check},
		Promise{Name: EndsByDeadline, Always: true, Check: endsByDeadline},
		Promise{Name: KnownErrors, Always: true, Check: knownErrors})
}

func endsByDeadline(calls []Call) error {
	for _, c := range calls {
		if late := c.End.Sub(c.Deadline) - c.Stalled; late > grace {
			return fmt.Errorf("%v ended %v late", c, late)
		}
	}
	return nil
}

func knownErrors(calls []Call) error {
	for _, c := range calls {
		if c.Outcome == Unexpected {
			return fmt.Errorf("%v failed with: %s", c, c.Error)
		}
	}
	return nil
}

// Violation is a promise that the calls on one key broke.
type Violation struct {
	Promise Promise
	Cause   error
	Calls   []Call

	model Model
}

func (v Violation) String() string {
	return fmt.Sprintf("%s %s breaks %q: %v", v.Calls[0].Workload, v.Calls[0].Key, v.Promise.Name, v.Cause)
}

// Excused reports whether Redis was allowed to forget while the key was in use, and the promise depends on its memory.
func (v Violation) Excused(faults []Fault) bool {
	return !v.Promise.Always && slices.ContainsFunc(v.during(faults), func(f Fault) bool { return f.Forgets })
}

func (v Violation) during(faults []Fault) []Fault {
	first, last := v.Calls[0].Start, lastEnd(v.Calls)
	return slices.DeleteFunc(slices.Clone(faults), func(f Fault) bool { return f.End < first || f.Start > last })
}

func lastEnd(calls []Call) Time {
	return slices.MaxFunc(calls, func(a, b Call) int { return cmp.Compare(a.End, b.End) }).End
}

// Check returns one violation for each key and promise that it breaks. Keys are checked apart, so as long as a
// workload moves on to new keys the cost is linear in the length of the history.
func (s Spec) Check(calls []Call) []Violation {
	keys := map[string][]Call{}
	for _, c := range calls {
		if c.Workload == s.Workload {
			keys[c.Key] = append(keys[c.Key], c)
		}
	}
	var violations []Violation
	promises := s.All()
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		calls := keys[key]
		slices.SortStableFunc(calls, byStart)
		for _, promise := range promises {
			if err := promise.Check(calls); err != nil {
				violations = append(violations, Violation{Promise: promise, Cause: err, Calls: calls, model: s.Model})
			}
		}
	}
	return violations
}

func byStart(a, b Call) int { return cmp.Compare(a.Start, b.Start) }
