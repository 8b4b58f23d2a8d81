package topology

import (
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/internal/doctor"
	"github.com/tenure-dev/tenure/tests/rig"
)

// metric adds up the series whose names and labels match a pattern.
func (s *service) metric(pattern string) (sum float64) {
	s.t.Helper()
	response, err := http.Get("http://" + s.server.AdminAddr + "/metrics")
	require.NoError(s.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(s.t, err)
	for _, match := range regexp.MustCompile(`(?m)^`+pattern+`.* (\S+)$`).FindAllSubmatch(text, -1) {
		value, err := strconv.ParseFloat(string(match[len(match)-1]), 64)
		require.NoError(s.t, err)
		sum += value
	}
	return sum
}

func (s *service) awaitMetric(pattern string, want float64) {
	s.t.Helper()
	rig.Eventually(s.t, pattern+" to be "+strconv.FormatFloat(want, 'f', -1, 64), func() bool { return s.metric(pattern) == want })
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
