package rig_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/tests/rig"
)

func TestServerRunsAnOverlaidBuildInACleanEnvironment(t *testing.T) {
	t.Setenv("TENURE_INHERITED", "inherited")
	const child = "./tests/rig/testdata/child"
	binary := rig.BuildWithOverlay(t, child, map[string]string{child + "/greeting.txt": "replaced "})
	server := rig.StartServerWith(t, rig.ServerOptions{Binary: binary, Env: []string{"TENURE_GIVEN=given"}})
	require.Equal(t, "replaced given", server.Stdout())

	server.Pause()
	require.False(t, server.Running())
	server.Restart()
	require.True(t, server.Running())
	require.Equal(t, "replaced given", server.Stdout())
	require.Equal(t, 3, server.Terminate())
}

// failures records what would have failed a test.
type failures struct {
	testing.TB
	text string
}

func (f *failures) Errorf(format string, args ...any) { f.text += fmt.Sprintf(format, args...) }

func TestAChildsDataRaceFailsTheTest(t *testing.T) {
	var recorded failures
	t.Run("child", func(t *testing.T) {
		recorded.TB = t
		child := rig.StartProcess(&recorded, rig.ProcessOptions{Binary: "sh", Args: []string{"-c", "echo WARNING: DATA RACE >&2"}})
		require.Zero(t, child.Wait())
	})
	require.Contains(t, recorded.text, "sh reported a data race")
}
