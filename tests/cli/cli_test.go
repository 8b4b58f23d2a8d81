// Package cli tests the built tenure command as its users run it.
package cli

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/tests/rig"
)

// tenure runs the command with variables of its own.
type tenure struct {
	t   *testing.T
	env []string
}

func (c tenure) with(env ...string) tenure {
	return tenure{c.t, append(env, c.env...)}
}

func (c tenure) start(args ...string) *rig.Process {
	c.t.Helper()
	return rig.StartProcess(c.t, rig.ProcessOptions{Binary: rig.Build(c.t, "./cmd/tenure"), Args: args, Env: c.env})
}

// exits runs the command to its end, and requires that exit code.
func (c tenure) exits(code int, args ...string) *rig.Process {
	c.t.Helper()
	p := c.start(args...)
	require.Equal(c.t, code, p.Wait(), "tenure %q\n%s", args, p.Output())
	return p
}

// ok returns the standard output of a command that must succeed.
func (c tenure) ok(args ...string) string {
	c.t.Helper()
	return c.exits(0, args...).Stdout()
}

// decodeLines reads one JSON object from each line.
func decodeLines[T any](t *testing.T, output string) []T {
	t.Helper()
	var values []T
	for line := range strings.Lines(output) {
		var value T
		require.NoError(t, json.Unmarshal([]byte(line), &value), line)
		values = append(values, value)
	}
	return values
}

func decode[T any](t *testing.T, output string) T {
	t.Helper()
	values := decodeLines[T](t, output)
	require.Len(t, values, 1)
	return values[0]
}
