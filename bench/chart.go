package main

import (
	"cmp"
	"fmt"
	"html"
	"strings"
)

// The chart's layout, in pixels.
const (
	chartWidth = 760
	margin     = 16
	barsLeft   = 230
	longestBar = 450
	lineHeight = 22
)

// chart draws the headline tables as bars, each table to its own scale. Its white ground suits any page's theme.
func (r *results) chart() string {
	var b strings.Builder
	y := margin
	text := func(x int, attributes, content string) {
		fmt.Fprintf(&b, `<text x="%d" y="%d" %s>%s</text>`+"\n", x, y+13, attributes, html.EscapeString(content))
	}
	panel := func(id, about string, m measure) {
		t := r.table(id)
		if len(t.Rows) == 0 {
			return
		}
		text(margin, `font-weight="bold"`, t.Title+": "+cmp.Or(about, t.Unit+", more is better"))
		y += lineHeight
		var highest float64
		for _, row := range t.Rows {
			highest = max(highest, m.of(row))
		}
		for _, row := range t.Rows {
			width := max(1, int(longestBar*m.of(row)/highest))
			text(barsLeft-8, `text-anchor="end"`, row.About)
			fmt.Fprintf(&b, `<rect x="%d" y="%d" width="%d" height="17" fill="%s"/>`+"\n", barsLeft, y, width, colour(row))
			text(barsLeft+width+6, `text-anchor="start"`, number(m.of(row)))
			y += lineHeight
		}
		y += margin
	}
	panel("spread", "", value)
	panel("durable", "", value)
	panel("hot", "", value)
	panel("hot", "p99 wait in ms, less is better", p99)
	panel("single", "", value)
	text(margin, `fill="#59636e"`, fmt.Sprintf("Medians of %d runs. Callers and servers share %d cores.", r.Runs, r.Machine.Cores))

	const frame = `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" ` +
		`font-family="sans-serif" font-size="13" fill="#1f2328">
<title>Tenure beside etcd and the Redis lock libraries</title>
<rect width="%[1]d" height="%[2]d" fill="#fff"/>
%[3]s</svg>
`
	return fmt.Sprintf(frame, chartWidth, y+lineHeight+margin, b.String())
}

func colour(r row) string {
	if strings.HasPrefix(r.Name, "tenure") {
		return "#0969da"
	}
	return "#afb8c1"
}
