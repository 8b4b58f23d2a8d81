package faults

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/server"
	"github.com/tenure-dev/tenure/tests/faults/history"
	"github.com/tenure-dev/tenure/tests/faults/workload"
	"github.com/tenure-dev/tenure/tests/rig"
)

func TestMain(m *testing.M) {
	os.Exit(rig.RunIsolated(m, "github.com/tenure-dev/tenure/cmd/tenure"))
}

func TestPromisesHoldUnderFaults(t *testing.T) {
	t.Parallel()
	p := readPlan(t)
	results := make([]*result, len(configurations))
	// A cleanup runs after the parallel subtests.
	t.Cleanup(func() {
		ran := slices.DeleteFunc(results, func(r *result) bool { return r == nil })
		t.Logf("seed %d\n\n%s", p.seed, report(ran))
		if len(ran) == len(configurations) {
			require.GreaterOrEqual(t, total(ran).calls, p.calls, "calls")
			require.GreaterOrEqual(t, total(ran).faults, p.faults, "faults")
		}
	})
	for i, c := range configurations {
		t.Run(c.name(), func(t *testing.T) {
			t.Parallel()
			results[i] = run(t, c, p, p.lap(i))
		})
	}
}

func run(t *testing.T, c configuration, p plan, lap []fault) *result {
	d := deploy(t, c.name(), c.start, p, "--min-replicas", fmt.Sprint(c.minReplicas), "--recovery-period", "2s")
	requireRow(t, c, d.backend.url)

	var slowestReturn time.Duration
	for n := 0; n < len(lap) || !p.met(len(d.calls), n); n++ {
		if n%len(lap) == 0 {
			shuffle(d, lap)
		}
		f := lap[n%len(lap)]
		forgets := slices.ContainsFunc(c.forgets, func(other fault) bool { return other.name == f.name })
		slowestReturn = max(slowestReturn, d.inflict(f, forgets))
	}
	return d.judge(slowestReturn)
}

// judge stops the clients, and fails the test for each broken promise that no fault excuses.
func (d *deployment) judge(slowestReturn time.Duration) *result {
	d.stop()
	t, dir := d.t, d.dir
	r := &result{name: d.name, slowestReturn: slowestReturn, lost: map[string]int{}}
	r.count(d.calls, d.faults)
	for _, v := range workload.Check(d.calls) {
		if v.Excused(d.faults) {
			r.lost[v.Promise.Name]++
			continue
		}
		if r.violations++; r.violations <= mostSaved {
			path := filepath.Join(dir, fmt.Sprint("violation-", r.violations))
			require.NoError(t, v.Save(path, d.faults))
			t.Errorf("%v\nsee %s.html", v, path)
		}
	}
	saveFaults(t, dir, d.faults)
	return r
}

// mostSaved keeps one bug from filling the log.
const mostSaved = 10

// requireRow ties a configuration to the row that tenure doctor would tell its operator.
func requireRow(t *testing.T, c configuration, url string) {
	diagnosis, err := server.Diagnose(t.Context(), server.RedisConfig{URL: url, MinReplicas: &c.minReplicas})
	require.NoError(t, err)
	require.Equal(t, c.row, diagnosis.Row)
}

// evidenceDir is a folder that outlives a test that fails.
func evidenceDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "tenure-faults-")
	require.NoError(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the whole history is in %s", dir)
		} else {
			require.NoError(t, os.RemoveAll(dir))
		}
	})
	return dir
}

func saveFaults(t *testing.T, dir string, faults []history.Fault) {
	data, err := json.MarshalIndent(faults, "", "  ")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "faults.json"), data, 0o600))
}
