package main

import (
	"slices"
	"time"
)

// sample is the outcome of one run. A size has only a Value.
type sample struct {
	// Value is in the scenario's unit.
	Value float64 `json:"value"`
	P50   float64 `json:"p50_ms,omitzero"`
	P99   float64 `json:"p99_ms,omitzero"`
	Max   float64 `json:"max_ms,omitzero"`
	// CPU is the microseconds that one step cost each role.
	CPU map[string]float64 `json:"cpu_us,omitempty"`
}

// row is one contender's runs. Each figure of its sample is the median of that figure over the runs.
type row struct {
	Name  string `json:"name"`
	About string `json:"about"`
	sample
	// Spread is the range of the runs' values, as a part of their median.
	Spread float64   `json:"spread"`
	Values []float64 `json:"values"`
}

func summarize(name, about string, runs []sample) row {
	each := func(figure func(sample) float64) []float64 {
		values := make([]float64, len(runs))
		for i, run := range runs {
			values[i] = figure(run)
		}
		return values
	}
	r := row{Name: name, About: about, Values: each(func(s sample) float64 { return s.Value })}
	r.sample = sample{
		Value: median(r.Values),
		P50:   median(each(func(s sample) float64 { return s.P50 })),
		P99:   median(each(func(s sample) float64 { return s.P99 })),
		Max:   median(each(func(s sample) float64 { return s.Max })),
		CPU:   map[string]float64{},
	}
	for role := range runs[0].CPU {
		r.CPU[role] = median(each(func(s sample) float64 { return s.CPU[role] }))
	}
	if r.Value != 0 {
		r.Spread = (slices.Max(r.Values) - slices.Min(r.Values)) / r.Value
	}
	return r
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// percentile is the least of the sorted times that p per cent of them do not exceed.
func percentile(sorted []time.Duration, p int) time.Duration {
	return sorted[(len(sorted)*p+99)/100-1]
}
