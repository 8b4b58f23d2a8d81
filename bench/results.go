package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// The published files, from the folder that the benchmark runs in.
const (
	resultsFile = "results.json"
	chartFile   = "chart.svg"
	manualPage  = "../docs/performance.md"

	figuresBegin = "<!-- make bench writes from here -->"
	figuresEnd   = "<!-- make bench writes to here -->"
)

// results is what results.json holds.
type results struct {
	Date    string             `json:"date"`
	Runs    int                `json:"runs"`
	Seconds float64            `json:"seconds_per_run"`
	Machine machine            `json:"machine"`
	Ratios  map[string]float64 `json:"ratios"`
	Targets []verdict          `json:"targets"`
	Tables  []table            `json:"tables"`
}

// table is a scenario as it came out.
type table struct {
	ID    string `json:"id"`
	Title string `json:"title"`
	Unit  string `json:"unit"`
	Rows  []row  `json:"rows"`
}

// table has no rows if the scenario was not measured.
func (r *results) table(id string) table {
	for _, t := range r.Tables {
		if t.ID == id {
			return t
		}
	}
	return table{}
}

func (r *results) save(o options) error {
	switch {
	case o.out != "":
		return errors.Join(r.write(o.out), os.WriteFile(filepath.Join(o.out, "figures.md"), []byte(r.markdown()), 0o644))
	case o.publishes():
		return errors.Join(r.write("."), replaceFigures(manualPage, r.markdown()))
	}
	fmt.Fprintln(os.Stderr, "This was not a full run, so the published results are unchanged. Give -out to save these.")
	return nil
}

func (r *results) write(folder string) error {
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(filepath.Join(folder, resultsFile), append(data, '\n'), 0o644),
		os.WriteFile(filepath.Join(folder, chartFile), []byte(r.chart()), 0o644),
	)
}

// replaceFigures rewrites the part of a page between its markers.
func replaceFigures(path, figures string) error {
	page, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	before, rest, _ := strings.Cut(string(page), figuresBegin)
	_, after, found := strings.Cut(rest, figuresEnd)
	if !found {
		return fmt.Errorf("%s must have %s and then %s", path, figuresBegin, figuresEnd)
	}
	return os.WriteFile(path, []byte(before+figuresBegin+"\n\n"+figures+"\n"+figuresEnd+after), 0o644)
}
