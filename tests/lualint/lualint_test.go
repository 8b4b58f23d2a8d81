//go:build lualint

// Package lualint runs luacheck on the scripts, for make lint. It needs Debian's lua-check, or another luacheck on PATH.
package lualint

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/tests/rig"
)

func TestScripts(t *testing.T) {
	root := os.DirFS(rig.Root(t))
	for _, file := range rig.LuaFiles(t) {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			if findings := lint(t, root, file); findings != "" {
				t.Error("\n" + findings)
			}
		})
	}
}

func TestLintFindsMistakes(t *testing.T) {
	const library = "local limit = 1\nlocal function get() return limit end\nexport(get)\n"
	const includeLibrary = "local get = include('library.lua')\n"
	for finding, script := range map[string]string{
		"accessing undefined variable 'limit'":    includeLibrary + "return get() + limit",
		"unused variable 'get'":                   includeLibrary + "return 1",
		"variable 'limit' was previously defined": "local limit = 2\n" + includeLibrary + "return get() + limit",
		"shadowing upvalue 'limit'":               includeLibrary + "return function(limit) return get() + limit end",
	} {
		files := fstest.MapFS{"library.lua": {Data: []byte(library)}, "script.lua": {Data: []byte(script)}}
		require.Contains(t, lint(t, files, "script.lua"), finding)
	}
}

// lint checks a file twice. Alone, it must declare or include every name that it uses, and use all that it includes.
// Assembled, its locals must not clash with those of the other files, though their functions may go unused.
func lint(t *testing.T, root fs.FS, file string) (findings string) {
	alone, err := fs.ReadFile(root, file)
	require.NoError(t, err)
	folder, err := fs.Sub(root, path.Dir(file))
	require.NoError(t, err)
	assembled := store.LoadScript(folder, path.Base(file)).Source()
	return luacheck(t, file, string(alone)) +
		luacheck(t, file+" (assembled)", assembled, "--no-unused", "--no-max-line-length", "--not-globals", "include", "export")
}

func luacheck(t *testing.T, name, source string, flags ...string) (findings string) {
	config := filepath.Join(rig.Root(t), ".luacheckrc")
	cmd := exec.Command("luacheck", append([]string{"-", "--filename", name, "--config", config, "--formatter", "plain"}, flags...)...)
	cmd.Stdin = strings.NewReader(source)
	out, err := cmd.CombinedOutput()
	if _, failed := errors.AsType[*exec.ExitError](err); failed {
		return string(out)
	}
	require.NoError(t, err, "install luacheck, as with: apt-get install lua-check")
	return ""
}
