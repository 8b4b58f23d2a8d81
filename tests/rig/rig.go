// Package rig starts the real processes that Tenure's tests run against: Redis
// alone, under Sentinel or as a Cluster, this module's own programs, and a
// proxy that injects network faults between them.
//
// Everything listens on loopback and ends with the test that started it. A
// failed step fails that same test through FailNow, so call the methods from
// its goroutine. The package imports nothing from this module, which lets the
// tests of every package use it.
package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Patience limits every wait in the rig. It only has to tell a hang from a busy
// machine, so it is far longer than anything should take.
const Patience = 60 * time.Second

const pollInterval = 10 * time.Millisecond

// Eventually polls cond, on the calling goroutine, until it is true. It fails
// the test if that takes longer than [Patience].
func Eventually(t testing.TB, what string, cond func() bool) {
	t.Helper()
	if !poll(cond) {
		t.Fatalf("waited %v for: %s", Patience, what)
	}
}

// settle is Eventually for a check that can say what is still wrong.
func settle(t testing.TB, what string, check func() error) {
	t.Helper()
	var err error
	if !poll(func() bool { err = check(); return err == nil }) {
		t.Fatalf("waited %v for: %s: %v", Patience, what, err)
	}
}

func poll(cond func() bool) bool {
	for deadline := time.Now().Add(Patience); !cond(); time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// Skip skips a test that this machine cannot run. Under CI=true it fails the
// test instead, because CI must run everything.
func Skip(t testing.TB, why string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("cannot skip under CI=true: %s", why)
	}
	// go test hides skips without -v, so make test collects them in a file.
	if path := os.Getenv("TENURE_TEST_SKIPS"); path != "" {
		f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
		require.NoError(t, err)
		_, err = fmt.Fprintf(f, "%s\t%s\n", why, t.Name())
		require.NoError(t, err)
		require.NoError(t, f.Close())
	}
	t.Skip(why) //nolint:forbidigo // The one place that may skip.
}

// Tool returns the path of a program in .tools/bin or on PATH, or else skips
// the test as [Skip] does.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path := firstProgram(filepath.Join(Root(t), ".tools", "bin", name), name)
	if path == "" {
		Skip(t, name+" is neither in .tools/bin nor on PATH")
	}
	return path
}

// firstProgram returns the first candidate that can be run, or "".
func firstProgram(candidates ...string) string {
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	return ""
}

// packageDir is read before any test can change the working directory.
var packageDir, _ = os.Getwd()

// Root returns the top folder of the repository. That is not always the folder of
// the nearest go.mod, because the examples are a module of their own.
func Root(t testing.TB) string {
	t.Helper()
	for dir := packageDir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "cmd", "tenure")); err == nil {
			return dir
		}
	}
	t.Fatalf("no cmd/tenure at or above %s", packageDir)
	return ""
}

// scratchDir differs from t.TempDir in two ways: the path is short enough for a
// unix socket, and the test does not fail if the snapshot child of a killed
// Redis is still writing there at the end.
func scratchDir(t testing.TB) string {
	t.Helper()
	return scratchDirIn(t, "")
}

func scratchDirIn(t testing.TB, parent string) string {
	t.Helper()
	dir, err := os.MkdirTemp(parent, "rig")
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}
