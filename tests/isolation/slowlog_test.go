package isolation

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/tests/rig"
)

// script is one run of a script, as Redis's slow log has it.
type script struct {
	took time.Duration
	// commands counts those that the script ran and that were logged.
	commands int
}

// scriptsDuring returns the scripts that ran for a namespace while work did. Redis logs only the scripts and commands
// that take at least the threshold. Logging a command slows its script, so time with a threshold, and count without.
func scriptsDuring(t testing.TB, redis *rig.Redis, namespace string, threshold time.Duration, work func()) (scripts []script) {
	t.Helper()
	ctx := t.Context()
	logFrom := func(microseconds int64) {
		require.NoError(t, redis.Client.Do(ctx, "CONFIG", "SET",
			"slowlog-max-len", 1_000_000, "slowlog-log-slower-than", fmt.Sprint(microseconds)).Err())
	}
	require.NoError(t, redis.Client.Do(ctx, "SLOWLOG", "RESET").Err())
	logFrom(threshold.Microseconds())
	work()
	logFrom(-1)
	entries, err := redis.Client.SlowLogGet(ctx, -1).Result()
	require.NoError(t, err)

	// A script's commands end, and so are logged, before the script.
	commands := 0
	for _, entry := range slices.Backward(entries) {
		if !strings.HasPrefix(strings.ToLower(entry.Args[0]), "eval") {
			commands++
			continue
		}
		if slices.ContainsFunc(entry.Args, func(arg string) bool { return strings.Contains(arg, ":"+namespace+":") }) {
			scripts = append(scripts, script{took: entry.Duration, commands: commands})
		}
		commands = 0
	}
	return scripts
}
