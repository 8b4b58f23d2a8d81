package workload

import (
	"fmt"
	"slices"

	"github.com/tenure-dev/tenure/tests/faults/history"
)

// enders are the operations that end a token or a session. A call is Refused when it finds none. Its Ref says which
// token it used, and is empty if it concerns all that the key has.
type enders []string

func (e enders) mayEnd(c history.Call) bool {
	return slices.Contains(e, c.Op) && c.Outcome != history.Refused
}

// neverReturns finds a token that worked after it was ended or seen to be gone.
func (e enders) neverReturns(calls []history.Call) error {
	return noneAfter(calls, func(earlier, later history.Call) bool {
		gone := earlier.Outcome == history.Refused || earlier.Outcome == history.OK && e.mayEnd(earlier)
		return gone && later.Outcome == history.OK && (earlier.Ref == "" || earlier.Ref == later.Ref)
	})
}

// neverVanishes finds a token that was gone before any call could have ended it.
func (e enders) neverVanishes(calls []history.Call) error {
	for _, miss := range calls {
		explains := func(c history.Call) bool {
			return e.mayEnd(c) && c.Start <= miss.End && (c.Ref == miss.Ref || c.Ref == "" || miss.Ref == "")
		}
		if miss.Outcome == history.Refused && !slices.ContainsFunc(calls, explains) {
			return fmt.Errorf("%v found nothing, and no call had ended it", miss)
		}
	}
	return nil
}

// withoutUnsettled drops the unsettled calls of operations that change nothing.
func withoutUnsettled(ops ...string) func([]history.Call) []history.Call {
	return func(calls []history.Call) []history.Call {
		return slices.DeleteFunc(calls, func(c history.Call) bool { return !c.Settled() && slices.Contains(ops, c.Op) })
	}
}

// judge is the step of a call that leads from s to next if it is possible there, and is Refused if not.
func judge[S any](c history.Call, possible bool, s, next S) (bool, S) {
	if !possible {
		return c.Outcome != history.OK, s
	}
	return c.Outcome != history.Refused, next
}

// found turns the answer that there was nothing to revoke into a refusal.
func found(revoked bool, err, notFound error) error {
	if err == nil && !revoked {
		return notFound
	}
	return err
}
