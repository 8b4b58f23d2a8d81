package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestMedian(t *testing.T) {
	assert.Equal(t, 7.0, median([]float64{7}))
	assert.Equal(t, 3.0, median([]float64{100, 1, 3, 2, 4}))
	assert.Equal(t, 2.5, median([]float64{100, 1, 3, 2}))
}

func TestPercentileIsTheNearestRank(t *testing.T) {
	for _, c := range []struct{ count, p, want int }{
		{1, 50, 1}, {1, 99, 1}, {3, 50, 2}, {100, 50, 50}, {100, 99, 99}, {101, 99, 100}, {10, 99, 10}, {1000, 100, 1000},
	} {
		times := make([]time.Duration, c.count)
		for i := range times {
			times[i] = time.Duration(i + 1)
		}
		assert.EqualValues(t, c.want, percentile(times, c.p), "p%d of 1 to %d", c.p, c.count)
	}
}

func TestSummaryTakesEachFiguresOwnMedian(t *testing.T) {
	cpu := func(micros float64) map[string]float64 { return map[string]float64{roleRedis: micros} }
	got := summarize("a", "A", []sample{
		{Value: 120, P50: 1, P99: 30, Max: 200, CPU: cpu(5)},
		{Value: 100, P50: 3, P99: 10, Max: 300, CPU: cpu(9)},
		{Value: 70, P50: 2, P99: 20, Max: 100, CPU: cpu(6)},
	})
	assert.Equal(t, row{
		Name: "a", About: "A", Spread: 0.5, Values: []float64{120, 100, 70},
		sample: sample{Value: 100, P50: 2, P99: 20, Max: 200, CPU: cpu(6)},
	}, got)
}

func TestNumberKeepsThreeDigits(t *testing.T) {
	for x, want := range map[float64]string{46_549: "46,500", 1_234_567: "1,230,000", 999.6: "1,000", 5.126: "5.13", 0.04321: "0.0432"} {
		assert.Equal(t, want, number(x))
	}
}
