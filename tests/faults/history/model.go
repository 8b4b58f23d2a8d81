package history

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"
)

// searchLimit only keeps a workload with too many calls on one key from hanging the suite.
const searchLimit = time.Minute

// Model is how one key would behave if its calls came one at a time.
type Model struct {
	events    func([]Call) []Call
	porcupine porcupine.Model
}

// NewModel makes a model whose first state is the zero S.
//
// events picks or derives the calls that step sees. It should drop unsettled calls that can have no effect, since each
// one doubles the search. step reports whether a call could have had its outcome in a state, and gives the next state.
// It must accept an unsettled call in every state, and apply whatever effect the call would have there: such a call
// stays open to the end of the history, where taking effect is the same as never doing so.
func NewModel[S comparable](events func([]Call) []Call, step func(S, Call) (bool, S)) Model {
	return Model{events: events, porcupine: porcupine.Model{
		Init:                      func() any { return *new(S) },
		Step:                      func(state, call, _ any) (bool, any) { return step(state.(S), call.(Call)) },
		DescribeOperation:         func(call, _ any) string { return call.(Call).label() },
		DescribeState:             func(state any) string { return fmt.Sprintf("%+v", state) },
		DescribeOperationMetadata: func(text any) string { return text.(string) },
	}}
}

func (m Model) check(calls []Call) error {
	switch porcupine.CheckOperationsTimeout(m.porcupine, m.operations(calls), searchLimit) {
	case porcupine.Illegal:
		return errors.New("no order of its calls explains their answers")
	case porcupine.Unknown:
		return fmt.Errorf("no order of its calls was found in %v", searchLimit)
	}
	return nil
}

// operations also puts each call in the first free row of the visualisation.
func (m Model) operations(calls []Call) []porcupine.Operation {
	events := m.events(slices.Clone(calls))
	if len(events) == 0 {
		return nil
	}
	slices.SortStableFunc(events, byStart)
	var (
		operations []porcupine.Operation
		busyUntil  []Time
		never      = lastEnd(events) + 1
	)
	for _, c := range events {
		end := c.End
		if !c.Settled() {
			end = never
		}
		row := slices.IndexFunc(busyUntil, func(t Time) bool { return t < c.Start })
		if row < 0 {
			row, busyUntil = len(busyUntil), append(busyUntil, 0)
		}
		busyUntil[row] = end
		operations = append(operations, porcupine.Operation{
			ClientId: row, Input: c, Call: int64(c.Start), Return: int64(end),
			Metadata: fmt.Sprintf("client %d %s", c.Client, c.Error),
		})
	}
	return operations
}
