package rig

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// binaries maps a package and overlay to the func that builds them once.
var binaries sync.Map

// Build compiles a main package, named from [Root] as in
// "./cmd/tenure", and returns the binary's path. It builds once for each test
// process, with the race detector if the test has it. Under make test, which
// names a fresh folder in TENURE_TEST_BINARIES, all test processes share it.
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

// BuildCommit builds a main package as it was at an earlier commit, without the
// race detector. It skips the test, as [Skip] does, in a checkout that lacks it.
func BuildCommit(t testing.TB, commit, pkg string) string {
	t.Helper()
	dir := scratchDir(t)
	archive := filepath.Join(dir, "source.tar")
	if _, err := outputIn(Root(t), exec.Command("git", "archive", "-o", archive, commit)); err != nil {
		Skip(t, "needs git and a checkout that has the commit "+commit)
	}
	_, err := outputIn(dir, exec.Command("tar", "-xf", archive))
	require.NoError(t, err)
	p, out := program{root: dir, pkg: pkg}, scratchDir(t)
	require.NoError(t, p.build(out))
	return p.binary(out)
}

func buildOnce(t testing.TB, pkg string, overlay map[string]string, race bool) string {
	t.Helper()
	p := program{root: Root(t), pkg: pkg, overlay: overlay, race: race}
	once, _ := binaries.LoadOrStore(p.id(), sync.OnceValues(func() (string, error) {
		if shared := os.Getenv("TENURE_TEST_BINARIES"); shared != "" {
			return p.buildShared(filepath.Join(shared, p.id()))
		}
		return p.buildOwn()
	}))
	binary, err := once.(func() (string, error))()
	require.NoError(t, err)
	return binary
}

// LuaFiles lists the Lua files that the tenure command embeds, by their paths from the module's root.
func LuaFiles(t testing.TB) (paths []string) {
	t.Helper()
	const format = `{{if and .Module .Module.Main}}{{$dir := .Dir}}{{range .EmbedFiles}}{{$dir}}/{{println .}}{{end}}{{end}}`
	files, err := outputIn(Root(t), exec.Command("go", "list", "-buildvcs=false", "-deps", "-f", format, "./cmd/tenure"))
	require.NoError(t, err)
	for file := range strings.Lines(files) {
		if file = strings.TrimSpace(file); strings.HasSuffix(file, ".lua") {
			paths = append(paths, strings.TrimPrefix(file, Root(t)+"/"))
		}
	}
	require.NotEmpty(t, paths, "Lua files")
	return paths
}

// program is one way to build a main package.
type program struct {
	root, pkg string
	overlay   map[string]string
	race      bool
}

func (p program) id() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q %t", p.root, p.pkg, p.overlay, p.race)))[:16]
}

// folder is where the go command runs, so that it finds the module that the package belongs to.
func (p program) folder() string { return filepath.Join(p.root, p.pkg) }

func (p program) binary(dir string) string { return filepath.Join(dir, filepath.Base(p.pkg)) }

// buildShared builds into dir unless another process has, and waits for one that is doing so.
func (p program) buildShared(dir string) (string, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	if _, err := os.Stat(p.binary(dir)); err == nil {
		return p.binary(dir), nil
	}
	return p.binary(dir), p.build(dir)
}

// buildOwn builds beside the test's own executable, in a folder that go test
// removes: the binary must outlive the test that first asks for it.
func (p program) buildOwn() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(filepath.Dir(self), "rig")
	if err != nil {
		return "", err
	}
	if err := p.build(dir); err != nil {
		return "", err
	}
	return p.binary(dir), statSources(p.folder())
}

// build leaves out what only a debugger reads, which is much of the linker's work.
func (p program) build(dir string) error {
	overlayFile, err := writeOverlay(dir, p.root, p.overlay)
	if err != nil {
		return err
	}
	cmd := exec.Command("go", "build", fmt.Sprintf("-race=%t", p.race), "-buildvcs=false", "-ldflags=-s",
		"-overlay", overlayFile, "-o", p.binary(dir), ".")
	if p.race != raceEnabled() {
		// It shares no compiled package with the test, so let it share them with a release.
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
		cmd.Args = slices.Insert(cmd.Args, 2, "-trimpath", "-gcflags=all=-dwarf=false")
	}
	_, err = outputIn(p.folder(), cmd)
	return err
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
func statSources(folder string) error {
	const format = `{{if and .Module (or .Module.Main .Module.Replace)}}{{$dir := .Dir}}` +
		`{{range .GoFiles}}{{$dir}}/{{println .}}{{end}}{{range .EmbedFiles}}{{$dir}}/{{println .}}{{end}}{{end}}`
	files, err := outputIn(folder, exec.Command("go", "list", "-buildvcs=false", "-deps", "-f", format, "."))
	for file := range strings.Lines(files) {
		_, _ = os.Stat(strings.TrimSpace(file))
	}
	return err
}

func outputIn(dir string, cmd *exec.Cmd) (string, error) {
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
