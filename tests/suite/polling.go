package suite

import (
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/tests/rig"
)

// RunWithoutPolling is [Run] on servers from [BuildWithoutPolling].
func RunWithoutPolling(t *testing.T, cases ...func(*testing.T, *Env)) {
	t.Helper()
	run(t, BuildWithoutPolling(t), cases)
}

// BuildWithoutPolling builds a server whose waiting calls never look at Redis unprompted. A missing wake-up then shows
// as a call that never ends, where it would otherwise cost a second that only a stopwatch could see.
func BuildWithoutPolling(t testing.TB) string {
	t.Helper()
	root, files, overlay := os.DirFS(rig.Root(t)), append(rig.LuaFiles(t), "internal/store/wait.go"), map[string]string{}
	for usual, never := range map[string]string{
		"Recheck = time.Second": "Recheck = time.Hour",
		// Polling is also what keeps a lock's waiters in its queue.
		"LIVENESS, WATCHERS = 3000,": "LIVENESS, WATCHERS = 3600000,",
	} {
		before := len(overlay)
		for _, file := range files {
			source, err := fs.ReadFile(root, file)
			require.NoError(t, err)
			if strings.Contains(string(source), usual) {
				overlay[file] = strings.Replace(string(source), usual, never, 1)
			}
		}
		require.Greater(t, len(overlay), before, "no file has %q", usual)
	}
	return rig.BuildWithOverlay(t, "./cmd/tenure", overlay)
}
