package faults

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tenure-dev/tenure/tests/faults/history"
	"github.com/tenure-dev/tenure/tests/faults/workload"
)

// result is what one configuration's run came to.
type result struct {
	name                               string
	calls, unknown, faults, violations int
	slowestReturn                      time.Duration
	// forgetting counts the faults in which Redis was allowed to forget, and lost the keys on which that broke a promise.
	forgetting int
	lost       map[string]int
}

func (r *result) count(calls []history.Call, faults []history.Fault) {
	r.calls, r.faults = len(calls), len(faults)
	for _, c := range calls {
		if !c.Settled() {
			r.unknown++
		}
	}
	for _, f := range faults {
		if f.Forgets {
			r.forgetting++
		}
	}
}

func total(results []*result) *result {
	sum := &result{name: "all"}
	for _, r := range results {
		sum.calls += r.calls
		sum.unknown += r.unknown
		sum.faults += r.faults
		sum.violations += r.violations
		sum.slowestReturn = max(sum.slowestReturn, r.slowestReturn)
	}
	return sum
}

// report gives the two Markdown tables of docs/fault-suite.md.
func report(results []*result) string {
	runs := [][]any{{"Configuration", "Calls", "Unknown outcomes", "Faults", "Slowest return to service", "Violations"}}
	for _, r := range append(slices.Clone(results), total(results)) {
		runs = append(runs, []any{r.name, r.calls, r.unknown, r.faults, fmt.Sprintf("%.1f s", r.slowestReturn.Seconds()), r.violations})
	}

	forgetful := slices.DeleteFunc(slices.Clone(results), func(r *result) bool { return r.forgetting == 0 })
	row := func(title string, cell func(*result) any) []any {
		cells := []any{title}
		for _, r := range forgetful {
			cells = append(cells, cell(r))
		}
		return cells
	}
	losses := [][]any{
		row("Keys on which this was broken", func(r *result) any { return r.name }),
		row("(faults in which Redis could forget)", func(r *result) any { return r.forgetting }),
	}
	for _, promise := range forgettable() {
		losses = append(losses, row(promise, func(r *result) any { return r.lost[promise] }))
	}
	return markdown(runs) + "\n" + markdown(losses)
}

func forgettable() []string {
	var names []string
	for _, w := range workload.All {
		for _, promise := range w.Promises {
			if !promise.Always {
				names = append(names, promise.Name)
			}
		}
	}
	return append(names, history.Linearizable)
}

func markdown(rows [][]any) string {
	var table strings.Builder
	for i, cells := range rows {
		fmt.Fprintf(&table, strings.Repeat("| %v ", len(cells))+"|\n", cells...)
		if i == 0 {
			table.WriteString("|---" + strings.Repeat("|--:", len(cells)-1) + "|\n")
		}
	}
	return table.String()
}
