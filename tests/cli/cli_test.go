// Package cli tests the built tenure command as its users run it.
package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/client"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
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
	env := append([]string{"TENURE_REDIS_TIMEOUT=20s"}, c.env...)
	return rig.StartProcess(c.t, rig.ProcessOptions{Binary: rig.Build(c.t, "./cmd/tenure"), Args: args, Env: env})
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

// deployment is a server on real Redis, with the command and the SDK pointed at it.
type deployment struct {
	tenure
	server *rig.Server
	sdk    *client.Client
}

func deploy(t *testing.T) deployment {
	t.Helper()
	server := suite.StartServer(t, "--redis", rig.StartRedis(t, rig.RedisOptions{}).URL())
	env := []string{"TENURE_SERVER=" + server.Addr, "TENURE_RETRY_FOR=" + rig.Patience.String()}
	return deployment{tenure{t, env}, server, suite.Connect(t, server.Addr, client.Config{})}
}

// hold takes a lock through the SDK.
func (d deployment) hold(name string, options client.LockOptions) *client.Lease {
	d.t.Helper()
	options.Wait = rig.Patience
	lease, err := d.sdk.Lock(d.t.Context(), name, options)
	require.NoError(d.t, err)
	return lease
}

// jobState reads the lock named job.
func (d deployment) jobState() client.LockState {
	d.t.Helper()
	state, err := d.sdk.GetLock(d.t.Context(), "job")
	require.NoError(d.t, err)
	return state
}

// awaitWaiters is about the lock named job.
func (d deployment) awaitWaiters(n int) {
	d.t.Helper()
	rig.Eventually(d.t, "the queue to have its length", func() bool { return d.jobState().Waiters == n })
}

// shell gives the arguments for "tenure WORDS -- sh -c SCRIPT".
func shell(words, script string) []string {
	return append(strings.Fields(words), "--", "sh", "-c", script)
}

// forever is a script that says when it has begun, and runs until it is stopped.
const forever = "echo ready; while :; do sleep 0.05; done"

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
