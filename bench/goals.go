package main

import (
	"cmp"
	"fmt"
	"slices"
)

// measure is the figure of a row that a goal compares.
type measure int

const (
	value measure = iota // the table's own unit
	timeEach
	p99
	longest
)

func (m measure) of(r row) float64 {
	return [...]float64{value: r.Value, timeEach: 1 / r.Value, p99: r.P99, longest: r.Max}[m]
}

// goal is a row's figure over the best of some others', or with no others the figure itself. Without a bound it is
// only reported.
type goal struct {
	id, table, row  string
	against         []string
	measure         measure
	atLeast, atMost float64
}

// verdict is a goal as it came out.
type verdict struct {
	ID      string  `json:"id"`
	About   string  `json:"about"`
	Value   float64 `json:"value"`
	AtLeast float64 `json:"at_least,omitzero"`
	AtMost  float64 `json:"at_most,omitzero"`
	// Result is "pass" or "miss", or empty if there is no target.
	Result string `json:"result,omitempty"`
}

// judge leaves out a goal unless all its rows were measured: the best of some rivals is not the best.
func (r *results) judge(goals []goal) {
	r.Ratios = map[string]float64{}
	for _, g := range goals {
		v, ok := g.judge(r.table(g.table))
		if !ok {
			continue
		}
		r.Targets = append(r.Targets, v)
		if len(g.against) > 0 {
			r.Ratios[g.id] = v.Value
		}
	}
}

func (g goal) judge(t table) (verdict, bool) {
	var rows []row
	for _, name := range append([]string{g.row}, g.against...) {
		i := slices.IndexFunc(t.Rows, func(r row) bool { return r.Name == name })
		if i < 0 {
			return verdict{}, false
		}
		rows = append(rows, t.Rows[i])
	}
	what := [...]string{value: t.Unit, timeEach: "time", p99: "p99", longest: "longest"}[g.measure]
	v := verdict{ID: g.id, About: what + ": " + rows[0].About, Value: g.measure.of(rows[0]), AtLeast: g.atLeast, AtMost: g.atMost}
	if len(g.against) > 0 {
		rival := g.best(rows[1:])
		v.About = fmt.Sprintf("%s ÷ %s", v.About, rival.About)
		v.Value /= g.measure.of(rival)
	}
	switch {
	case v.Value < g.atLeast, g.atMost != 0 && v.Value > g.atMost:
		v.Result = "miss"
	case g.atLeast != 0 || g.atMost != 0:
		v.Result = "pass"
	}
	return v, true
}

// best has the highest rate, or the shortest time.
func (g goal) best(rows []row) row {
	order := func(a, b row) int { return cmp.Compare(g.measure.of(a), g.measure.of(b)) }
	if g.measure == value {
		return slices.MaxFunc(rows, order)
	}
	return slices.MinFunc(rows, order)
}
