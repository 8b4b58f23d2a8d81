package main

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyAFullRunPublishes(t *testing.T) {
	full := options{runs: fullRuns, duration: fullDuration, shrink: 1}
	assert.True(t, full.publishes())
	for name, change := range map[string]func(*options){
		"only":     func(o *options) { o.only = "spread" },
		"runs":     func(o *options) { o.runs-- },
		"duration": func(o *options) { o.duration -= time.Millisecond },
		"shrink":   func(o *options) { o.shrink++ },
		"profile":  func(o *options) { o.profile = "profiles" },
		"out":      func(o *options) { o.out = "elsewhere" },
	} {
		o := full
		change(&o)
		assert.False(t, o.publishes(), name)
	}
}

func TestFiguresReplaceTheLastOnes(t *testing.T) {
	path := filepath.Join(t.TempDir(), "page.md")
	require.NoError(t, os.WriteFile(path, []byte("before\n"+figuresBegin+"old"+figuresEnd+"\nafter\n"), 0o600))
	require.NoError(t, replaceFigures(path, "newer\n"))
	require.NoError(t, replaceFigures(path, "newest\n"))
	page, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, "before\n"+figuresBegin+"\n\nnewest\n\n"+figuresEnd+"\nafter\n", string(page))

	require.NoError(t, os.WriteFile(path, []byte(figuresEnd+figuresBegin), 0o600))
	assert.ErrorContains(t, replaceFigures(path, "new\n"), "must have")
}

// The benchmark would otherwise find out only after it has measured everything.
func TestTheManualHasItsMarkers(t *testing.T) {
	page, err := os.ReadFile(manualPage)
	require.NoError(t, err)
	assert.Regexp(t, "(?s)"+figuresBegin+".*"+figuresEnd, string(page))
}

func TestChartBarsAreToScale(t *testing.T) {
	var svg struct {
		Texts []string `xml:"text"`
		Rects []struct {
			Width int `xml:"width,attr"`
		} `xml:"rect"`
	}
	require.NoError(t, xml.Unmarshal([]byte(exampleResults().chart()), &svg))
	assert.Contains(t, svg.Texts, "Quick & unfair")
	var widths []int
	for _, rect := range svg.Rects[1:] {
		widths = append(widths, rect.Width)
	}
	assert.Equal(t, []int{longestBar, longestBar / 2, longestBar / 4, longestBar / 8, longestBar, longestBar / 2}, widths)
}
