//go:build isolation

package isolation

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/tests/rig"
)

var page = flag.String("write", "", "a Markdown `file` whose marked tables are replaced with the results")

// tables are printed once all tests have ended. The tests run one at a time.
var tables []*table

func TestMain(m *testing.M) {
	code := m.Run()
	for _, t := range tables {
		if len(t.rows) > 0 {
			fmt.Printf("\n%s", t.markdown())
		}
	}
	if *page != "" {
		if err := writeTables(*page); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	os.Exit(code)
}

// writeTables puts each table between the lines <!-- NAME --> and <!-- end -->, if the page has them.
func writeTables(path string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	for _, t := range tables {
		marker := "<!-- " + t.name + " -->\n"
		text = regexp.MustCompile(`(?s)`+marker+`.*?<!-- end -->`).ReplaceAllLiteral(text, []byte(marker+t.markdown()+"<!-- end -->"))
	}
	return os.WriteFile(path, text, 0o600)
}

type table struct {
	name     string
	headings []string
	rows     []string
}

func newTable(name string, headings ...string) *table {
	t := &table{name: name, headings: headings}
	tables = append(tables, t)
	return t
}

func (t *table) add(cells ...any) {
	row := "|"
	for _, cell := range cells {
		row += fmt.Sprintf(" %v |", cell)
	}
	t.rows = append(t.rows, row)
}

func (t *table) markdown() string {
	return fmt.Sprintf("| %s |\n|%s\n%s\n", strings.Join(t.headings, " | "), strings.Repeat("---|", len(t.headings)), strings.Join(t.rows, "\n"))
}

// reportMachine says what the figures were measured on.
func reportMachine(t *testing.T) {
	cpus, err := os.ReadFile("/proc/cpuinfo")
	require.NoError(t, err)
	model := "unknown"
	if match := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(cpus); match != nil {
		model = string(match[1])
	}
	newTable("machine", "CPU", "Cores", "Store", "Go").add(model, runtime.NumCPU(), rig.Builds(t)[0].Name, runtime.Version())
}

// reportWalk makes a table with a row for each call, and one with the worst of each figure for each service.
func reportWalk(outcomes []outcome) {
	calls := newTable("calls", "Method", "Input", "Answered", "Refused", "Redis busy", "Longest script",
		"Slowest renewal", "With a late Redis", "Server's peak memory", "Leases lost")
	var services []string
	byService := map[string][]outcome{}
	for _, o := range outcomes {
		calls.add(o.Descriptor().Name(), o.Input, count(o.done), count(o.refused), percent(o.busy), millis(o.longestScript),
			millis(o.prompt.slowestRenewal), millis(o.late.slowestRenewal), megabytes(o.serverMemory), o.prompt.lost+o.late.lost)
		service := strings.TrimSuffix(string(o.Descriptor().Parent().Name()), "Service")
		if byService[service] == nil {
			services = append(services, service)
		}
		byService[service] = append(byService[service], o)
	}

	summary := newTable("services", "Service", "Floods", "Longest script", "Slowest renewal", "With a late Redis", "Server's peak memory", "Leases lost")
	for _, service := range slices.Sorted(slices.Values(services)) {
		var most outcome
		lost := 0
		for _, o := range byService[service] {
			most.prompt.slowestRenewal = max(most.prompt.slowestRenewal, o.prompt.slowestRenewal)
			most.late.slowestRenewal = max(most.late.slowestRenewal, o.late.slowestRenewal)
			most.serverMemory, lost = max(most.serverMemory, o.serverMemory), lost+o.prompt.lost+o.late.lost
		}
		script := "-"
		if o := slices.MaxFunc(byService[service], func(a, b outcome) int { return cmp.Compare(a.longestScript, b.longestScript) }); o.longestScript > 0 {
			script = fmt.Sprintf("%s (`%s`)", millis(o.longestScript), o.Method)
		}
		summary.add(service, len(byService[service]), script,
			millis(most.prompt.slowestRenewal), millis(most.late.slowestRenewal), megabytes(most.serverMemory), lost)
	}
}

func millis(d time.Duration) string {
	if d < 20*time.Millisecond {
		return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
	}
	return count(d.Milliseconds()) + " ms"
}

func megabytes(bytes int) string { return count(int64(bytes+megabyte/2)/megabyte) + " MB" }

func percent(share float64) string { return fmt.Sprintf("%.0f%%", share*100) }

func count(n int64) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", count(n/1000), n%1000)
}
