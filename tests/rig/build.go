package rig

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// binaries maps a package and overlay to the func that builds them once.
var binaries sync.Map

// Build compiles a main package, named from the module's root as in
// "./cmd/tenure", and returns the binary's path. It builds once for each test
// process, with the race detector if the test has it.
func Build(t testing.TB, pkg string) string {
	t.Helper()
	return BuildWithOverlay(t, pkg, nil)
}

// BuildWithOverlay is [Build] with some files replaced, embedded ones included.
// The overlay maps a path from the module's root to the file's new content.
func BuildWithOverlay(t testing.TB, pkg string, overlay map[string]string) string {
	t.Helper()
	return buildOnce(t, pkg, overlay, raceEnabled())
}

// BuildWithoutRace is [Build] for a test that needs a program's real speed or
// size.
func BuildWithoutRace(t testing.TB, pkg string) string {
	t.Helper()
	return buildOnce(t, pkg, nil, false)
}

func buildOnce(t testing.TB, pkg string, overlay map[string]string, race bool) string {
	t.Helper()
	root := Root(t)
	once, _ := binaries.LoadOrStore(fmt.Sprintf("%q %q %t", pkg, overlay, race), sync.OnceValues(func() (string, error) {
		return build(root, pkg, overlay, race)
	}))
	binary, err := once.(func() (string, error))()
	require.NoError(t, err)
	return binary
}

func build(root, pkg string, overlay map[string]string, race bool) (string, error) {
	// The binary must outlive the test that first asks for it. It goes beside
	// the test's own executable, in a folder that go test removes.
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(filepath.Dir(self), "rig")
	if err != nil {
		return "", err
	}
	overlayFile, err := writeOverlay(dir, root, overlay)
	if err != nil {
		return "", err
	}
	binary := filepath.Join(dir, filepath.Base(pkg))
	raceFlag := fmt.Sprintf("-race=%t", race)
	if _, err := goCommand(root, "build", raceFlag, "-buildvcs=false", "-overlay", overlayFile, "-o", binary, pkg); err != nil {
		return "", err
	}
	return binary, statSources(root, pkg)
}

func writeOverlay(dir, root string, overlay map[string]string) (string, error) {
	replace := map[string]string{}
	for path, content := range overlay {
		original := filepath.Join(root, path)
		// go build would take a misspelt path for a new file, and change nothing.
		if _, err := os.Stat(original); err != nil {
			return "", fmt.Errorf("overlay: %w", err)
		}
		replace[original] = filepath.Join(dir, fmt.Sprint("overlay", len(replace), filepath.Ext(path)))
		if err := os.WriteFile(replace[original], []byte(content), 0o600); err != nil {
			return "", err
		}
	}
	data, err := json.Marshal(map[string]any{"Replace": replace})
	if err != nil {
		return "", err
	}
	file := filepath.Join(dir, "overlay.json")
	return file, os.WriteFile(file, data, 0o600)
}

// statSources shows go test which files the binary was made from. It records
// the files that a test looks at, and would otherwise replay a cached pass
// after the program had changed.
func statSources(root, pkg string) error {
	const format = `{{if and .Module .Module.Main}}{{$dir := .Dir}}` +
		`{{range .GoFiles}}{{$dir}}/{{println .}}{{end}}{{range .EmbedFiles}}{{$dir}}/{{println .}}{{end}}{{end}}`
	files, err := goCommand(root, "list", "-buildvcs=false", "-deps", "-f", format, pkg)
	for file := range strings.Lines(files) {
		_, _ = os.Stat(strings.TrimSpace(file))
	}
	return err
}

func goCommand(dir string, args ...string) (string, error) {
	cmd := exec.Command("go", args...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return string(out), nil
}

func raceEnabled() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
