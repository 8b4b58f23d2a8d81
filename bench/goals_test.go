package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func exampleResults() *results {
	return &results{Tables: []table{{ID: "hot", Title: "Hot", Unit: "calls/s", Rows: []row{
		{Name: "ours", About: "Ours", sample: sample{Value: 400, P99: 10, Max: 12}},
		{Name: "quick", About: "Quick & unfair", sample: sample{Value: 200, P99: 80, Max: 120}},
		{Name: "even", About: "Even", sample: sample{Value: 100, P99: 40, Max: 48}},
	}}}}
}

func TestGoalsCompareWithTheBestRival(t *testing.T) {
	both := []string{"quick", "even"}
	for name, c := range map[string]struct {
		goal   goal
		value  float64
		result string
	}{
		"a rate at its bound":      {goal{against: both, atLeast: 2}, 2, "pass"},
		"a rate under its bound":   {goal{against: both, atLeast: 2.01}, 2, "miss"},
		"a p99 at its bound":       {goal{against: both, measure: p99, atMost: 0.25}, 0.25, "pass"},
		"a p99 over its bound":     {goal{against: both, measure: p99, atMost: 0.24}, 0.25, "miss"},
		"time is a rate's inverse": {goal{against: both, measure: timeEach, atMost: 1.5}, 0.5, "pass"},
		"no bound":                 {goal{against: []string{"quick"}, measure: longest}, 0.1, ""},
		"no rival":                 {goal{atMost: 300}, 400, "miss"},
	} {
		t.Run(name, func(t *testing.T) {
			c.goal.id, c.goal.table, c.goal.row = "id", "hot", "ours"
			r := exampleResults()
			r.judge([]goal{c.goal})
			require.Len(t, r.Targets, 1)
			assert.InDelta(t, c.value, r.Targets[0].Value, 1e-9)
			assert.Equal(t, c.result, r.Targets[0].Result)
			if len(c.goal.against) == 0 {
				assert.Empty(t, r.Ratios)
			} else {
				assert.InDelta(t, c.value, r.Ratios["id"], 1e-9)
			}
		})
	}
}

func TestAGoalNeedsAllItsRows(t *testing.T) {
	r := exampleResults()
	r.judge([]goal{
		{id: "a", table: "hot", row: "ours", against: []string{"even", "absent"}},
		{id: "b", table: "absent", row: "ours", against: []string{"even"}},
	})
	assert.Empty(t, r.Targets)
	assert.Empty(t, r.Ratios)
}

// A goal with a misspelt row would otherwise vanish from the report.
func TestAFullRunJudgesEveryGoal(t *testing.T) {
	var r results
	var goals []goal
	for _, g := range groups(options{shrink: 1}) {
		goals = append(goals, g.goals...)
		for _, s := range g.scenarios {
			measured := table{ID: s.id}
			for _, c := range s.contenders {
				measured.Rows = append(measured.Rows, row{Name: c.name, sample: sample{Value: 1, P99: 1, Max: 1}})
			}
			r.Tables = append(r.Tables, measured)
		}
	}
	r.judge(goals)
	assert.Len(t, r.Targets, len(goals))
}
