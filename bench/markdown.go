package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
)

// markdown is padded, so that it also reads as a table in a terminal.
func (r *results) markdown() string {
	var b strings.Builder
	fmt.Fprintf(&b, "Measured on %s: medians of %d runs of %v s.\n\n%s", r.Date, r.Runs, r.Seconds, r.Machine.markdown())
	for _, t := range r.Tables {
		fmt.Fprintf(&b, "\n### %s (`%s`)\n\n%s", t.Title, t.ID, t.markdown())
	}
	if len(r.Targets) > 0 {
		lines := [][]string{{"Id", "Compares", "Figure", "Target", "Result"}}
		for _, v := range r.Targets {
			lines = append(lines, []string{"`" + v.ID + "`", v.About, number(v.Value), v.target(), v.Result})
		}
		fmt.Fprintf(&b, "\n### Ratios and targets\n\n%s", grid(lines))
	}
	return b.String()
}

func (t table) markdown() string {
	lines := [][]string{{"Contender", t.Unit, "Spread", "p50 ms", "p99 ms", "Longest ms", "Client µs", "Server µs", "Redis µs"}}
	for _, r := range t.Rows {
		line := []string{r.About, number(r.Value), ""}
		if len(r.Values) > 1 {
			line[2] = fmt.Sprintf("%.0f%%", 100*r.Spread)
		}
		for _, figure := range []float64{r.P50, r.P99, r.Max, r.CPU[roleClient], r.CPU[roleServer], r.CPU[roleRedis]} {
			line = append(line, number(figure))
		}
		lines = append(lines, line)
	}
	return grid(lines)
}

func (v verdict) target() string {
	switch {
	case v.AtLeast != 0:
		return fmt.Sprint("at least ", v.AtLeast)
	case v.AtMost != 0:
		return fmt.Sprint("at most ", v.AtMost)
	}
	return ""
}

// grid lays out a heading and its lines, without the columns that are empty.
func grid(lines [][]string) string {
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 1, ' ', 0)
	rule := slices.Repeat([]string{"---"}, len(lines[0]))
	for _, line := range slices.Concat(lines[:1], [][]string{rule}, lines[1:]) {
		for column, cell := range line {
			if slices.ContainsFunc(lines[1:], func(other []string) bool { return other[column] != "" }) {
				fmt.Fprintf(w, "| %s\t", cell)
			}
		}
		fmt.Fprintln(w, "|")
	}
	_ = w.Flush() // A Builder takes every write.
	return b.String()
}

// number keeps three significant digits, which is more than runs agree on. Zero is a figure that was not measured.
func number(x float64) string {
	if x == 0 {
		return ""
	}
	rounded, _ := strconv.ParseFloat(fmt.Sprintf("%.3g", x), 64)
	return humanize.Commaf(rounded)
}

func commas(n int) string { return humanize.Comma(int64(n)) }
