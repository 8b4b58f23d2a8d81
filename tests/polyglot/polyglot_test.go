// Package polyglot_test has the Go, Python and TypeScript SDKs contend for one lock.
package polyglot_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

// turnsEach is how many turns each language must get in each phase.
const turnsEach = 20

func TestLanguagesExcludeEachOtherWhileServersAreKilled(t *testing.T) {
	commands := map[string][]string{
		"python":     sdkContender(t, "python", ".tools/python/pins"),
		"typescript": sdkContender(t, "typescript", ".tools/typescript/installed.json"),
		"go":         {rig.Build(t, "./tests/polyglot/contender")},
	}
	redis := rig.StartRedis(t, rig.RedisOptions{})
	first, second := suite.StartServer(t, "--redis", redis.URL()), suite.StartServer(t, "--redis", redis.URL())
	file := filepath.Join(t.TempDir(), "turns")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	contenders := map[string]*rig.Process{}
	for language, command := range commands {
		contenders[language] = rig.StartProcess(t, rig.ProcessOptions{
			Binary: command[0], Args: append(command[1:], first.Addr+","+second.Addr, "shared", file),
		})
	}

	// Both are killed in turn, so a contender cannot pass by favouring one.
	awaitTurns(t, "with both servers", file, contenders)
	first.Kill()
	awaitTurns(t, "without the first server", file, contenders)
	first.Restart()
	awaitTurns(t, "with both servers again", file, contenders)
	second.Kill()
	awaitTurns(t, "without the second server", file, contenders)

	for language, contender := range contenders {
		assert.Zero(t, contender.Terminate(), "exit code of %s", language)
	}
	history := read(t, file)
	require.NoError(t, checkTurns(history))
	t.Logf("%d turns", strings.Count(history, "leave "))
}

// sdkContender returns the command of an SDK's contender. The SDK's setup makes the file that is installed.
func sdkContender(t *testing.T, language, installed string) []string {
	t.Helper()
	if _, err := os.Stat(filepath.Join(rig.Root(t), installed)); err != nil {
		rig.Skip(t, "sdk/"+language+"/run setup has not been run")
	}
	sdk := filepath.Join(rig.Root(t), "sdk", language)
	// go test replays a cached pass unless a file that the test itself looked at has changed.
	require.NoError(t, filepath.Walk(sdk, func(_ string, _ os.FileInfo, err error) error { return err }))
	return []string{filepath.Join(sdk, "run"), "contender"}
}

// awaitTurns waits until each language has taken turnsEach more turns.
func awaitTurns(t *testing.T, phase, file string, contenders map[string]*rig.Process) {
	t.Helper()
	before := len(read(t, file))
	for language := range contenders {
		rig.Eventually(t, language+" to take turns "+phase, func() bool {
			for name, contender := range contenders {
				require.False(t, contender.Exited(), "%s gave up %s", name, phase)
			}
			return strings.Count(read(t, file)[before:], "enter "+language+" ") >= turnsEach
		})
	}
}

func read(t *testing.T, file string) string {
	t.Helper()
	data, err := os.ReadFile(file)
	require.NoError(t, err)
	return string(data)
}

// checkTurns requires that each holder leaves before the next enters, and that the next has a higher fence.
func checkTurns(history string) error {
	lines := strings.Split(history, "\n")
	var highest int64
	for i := 0; i < len(lines)-1; i += 2 {
		var language string
		var fence int64
		if _, err := fmt.Sscanf(lines[i], "enter %s %d", &language, &fence); err != nil {
			return fmt.Errorf("line %d, %q, begins no turn: %w", i+1, lines[i], err)
		}
		if lines[i+1] != fmt.Sprint("leave ", language, " ", fence) {
			return fmt.Errorf("line %d: %q is followed by %q", i+1, lines[i], lines[i+1])
		}
		if fence <= highest {
			return fmt.Errorf("line %d: the fence of %q is not above %d", i+1, lines[i], highest)
		}
		highest = fence
	}
	return nil
}

func TestCheckTurnsFindsEachFault(t *testing.T) {
	const turn = "enter go 5\nleave go 5\n"
	require.NoError(t, checkTurns(turn+"enter python 6\nleave python 6\n"))
	for rest, complaint := range map[string]string{
		"enter python 6\nenter go 7\nleave python 6\nleave go 7\n": "is followed by",
		"enter python 6\n":                 "is followed by",
		"enter python 5\nleave python 5\n": "is not above",
		"leave python 6\n":                 "begins no turn",
	} {
		assert.ErrorContains(t, checkTurns(turn+rest), complaint)
	}
}
