package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

// group is some related scenarios, and the goals that compare their rows.
type group struct {
	scenarios []scenario
	goals     []goal
}

// scenario is one piece of work, done by each of several contenders. It makes one table.
type scenario struct {
	id, title string
	unit      string
	// brief halves the runs' length, for a table that no target rests on.
	brief bool
	// once is for a size, which does not vary as a speed does.
	once bool
	// keepServers is for servers that take long to fill. Otherwise each run has new ones, so that nothing a contender
	// left to do, such as expiring keys or rewriting a log, is charged to the next.
	keepServers bool
	contenders  []contender
}

// contender is one row of a table.
type contender struct {
	name, about string
	start       starter
}

// starter starts servers and clients in a lab, and returns what measures them.
type starter func(*lab) (trial, error)

// trial makes one run.
type trial func() (sample, error)

// choose keeps the scenarios and rows that the -only flag names.
func choose(all []scenario, only string) ([]scenario, error) {
	if only == "" {
		return all, nil
	}
	wanted := strings.Split(strings.ReplaceAll(only, " ", ""), ",")
	var chosen []scenario
	var known []string
	for _, s := range all {
		known = append(known, s.id)
		for _, c := range s.contenders {
			known = append(known, s.id+"/"+c.name)
		}
		s.contenders = slices.DeleteFunc(slices.Clone(s.contenders), func(c contender) bool {
			return !slices.Contains(wanted, s.id) && !slices.Contains(wanted, s.id+"/"+c.name)
		})
		if len(s.contenders) > 0 {
			chosen = append(chosen, s)
		}
	}
	for _, name := range wanted {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("-only: there is no %q. There are: %s", name, strings.Join(known, " "))
		}
	}
	return chosen, nil
}

// measure alternates the contenders, and starts each round one further on, so that a drift in the machine's speed
// falls on all alike.
func (s scenario) measure(ctx context.Context, o options) (table, error) {
	if s.brief {
		o.duration /= 2
	}
	if s.once {
		o.runs = 1
	}
	entries := make([]entry, len(s.contenders))
	for i, c := range s.contenders {
		entries[i] = entry{contender: c, lab: &lab{ctx: ctx, options: o}}
		defer entries[i].lab.close()
	}
	for round := range o.runs {
		for i := range entries {
			e := &entries[(round+i)%len(entries)]
			if err := e.run(s); err != nil {
				return table{}, fmt.Errorf("%s/%s: %w", s.id, e.name, err)
			}
		}
	}
	t := table{ID: s.id, Title: s.title, Unit: s.unit}
	for _, e := range entries {
		t.Rows = append(t.Rows, summarize(e.name, e.about, e.samples))
	}
	return t, nil
}

// entry is a contender that is being measured.
type entry struct {
	contender
	lab     *lab
	trial   trial
	samples []sample
}

func (e *entry) run(s scenario) (err error) {
	began := time.Now()
	e.lab.label = fmt.Sprintf("%s-%s-%d", s.id, e.name, len(e.samples)+1)
	if !s.keepServers {
		defer e.lab.close()
	}
	if !s.keepServers || e.trial == nil {
		if e.trial, err = e.start(e.lab); err != nil {
			return e.lab.explain(err)
		}
	}
	result, err := e.trial()
	if err == nil {
		err = e.lab.checkServerErrors()
	}
	if err != nil {
		return e.lab.explain(err)
	}
	e.samples = append(e.samples, result)
	fmt.Fprintf(os.Stderr, "%-40s %10s %-12s (%.1f s)\n", e.lab.label, number(result.Value), s.unit, time.Since(began).Seconds())
	return nil
}
