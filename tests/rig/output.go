package rig

import (
	"os"
	"regexp"
	"strings"

	"github.com/stretchr/testify/require"
)

// logTail is how many bytes of each stream a failed test shows.
const logTail = 8 << 10

// Stdout returns the standard output since the last start.
func (p *Process) Stdout() string { return p.readLog(p.current().stdout) }

// Stderr returns the standard error since the last start.
func (p *Process) Stderr() string { return p.readLog(p.current().stderr) }

// Output returns Stdout followed by Stderr.
func (p *Process) Output() string { return p.Stdout() + p.Stderr() }

// WaitLine returns the first whole line of Output that contains text. It fails
// the test if the process ends without writing one.
func (p *Process) WaitLine(text string) string {
	p.t.Helper()
	return p.waitMatch(regexp.MustCompile(regexp.QuoteMeta(text)))
}

func (p *Process) waitMatch(pattern *regexp.Regexp) (found string) {
	p.t.Helper()
	Eventually(p.t, p.name()+" to write "+pattern.String(), func() bool {
		p.t.Helper()
		exited := p.Exited() // Asked first, so that its last words are read.
		for _, stream := range []string{p.Stdout(), p.Stderr()} {
			for line := range strings.Lines(stream) {
				if text, whole := strings.CutSuffix(line, "\n"); (whole || exited) && pattern.MatchString(text) {
					found = text
					return true
				}
			}
		}
		if exited {
			p.t.Fatalf("%s exited with code %d before it wrote %s", p.name(), p.Wait(), pattern)
		}
		return false
	})
	return found
}

func (p *Process) newLog() *os.File {
	p.t.Helper()
	f, err := os.CreateTemp(p.logs, "log")
	require.NoError(p.t, err)
	return f
}

func (p *Process) readLog(path string) string {
	p.t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(p.t, err)
	return string(data)
}

// report runs once the process has ended for good.
func (p *Process) report() {
	for _, r := range p.runs {
		stderr := p.readLog(r.stderr)
		if at := strings.Index(stderr, "WARNING: DATA RACE"); at >= 0 {
			p.t.Errorf("%s reported a data race:\n%s", p.name(), stderr[at:min(at+logTail, len(stderr))])
		}
		if p.t.Failed() {
			p.t.Logf("output of %s (pid %d, %s):\n%s%s",
				r.cmd, r.cmd.Process.Pid, r.cmd.ProcessState, tail(p.readLog(r.stdout)), tail(stderr))
		}
	}
}

func tail(log string) string {
	if len(log) <= logTail {
		return log
	}
	return "[...]" + log[len(log)-logTail:]
}
