package topology

import (
	"encoding/json"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/internal/doctor"
	"github.com/tenure-dev/tenure/tests/rig"
)

func (s *service) awaitMetric(pattern string, want float64) {
	s.t.Helper()
	rig.Eventually(s.t, pattern+" to be "+strconv.FormatFloat(want, 'f', -1, 64), func() bool { return s.server.Metric(pattern) == want })
}

// diagnosis is what tenure doctor said.
type diagnosis struct {
	doctor.Diagnosis
	exitCode int
}

func diagnose(t *testing.T, url string, flags ...string) (d diagnosis) {
	t.Helper()
	args := append([]string{"doctor", "--json", "--redis-timeout", "20s", "--redis", url}, flags...)
	process := rig.StartProcess(t, rig.ProcessOptions{Binary: rig.Build(t, "./cmd/tenure"), Args: args})
	d.exitCode = process.Wait()
	require.NoError(t, json.Unmarshal([]byte(process.Stdout()), &d.Diagnosis))
	return d
}

func (d diagnosis) holding() (names []string) {
	for _, g := range d.Guarantees {
		if g.Holds {
			names = append(names, g.Name)
		}
	}
	return names
}

func (d diagnosis) findings() (text string) {
	for _, f := range append(d.Problems, d.Warnings...) {
		text += f.Error() + "\n"
	}
	return text
}
