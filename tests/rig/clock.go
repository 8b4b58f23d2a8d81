package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Clock is the wall clock of the Redis that is given it in [RedisOptions]. No other process sees it change.
type Clock struct {
	t             testing.TB
	library, file string
	shift         time.Duration
}

// NewClock needs Linux and a C compiler, and otherwise skips the test as [Skip] does.
func NewClock(t testing.TB) *Clock {
	t.Helper()
	if runtime.GOOS != "linux" {
		Skip(t, "only on Linux can Redis's clock be stepped")
	}
	dir := scratchDir(t)
	c := &Clock{t: t, library: filepath.Join(dir, "shift.so"), file: filepath.Join(dir, "shift")}
	_, err := outputIn(Root(t), exec.Command(Tool(t, "cc"), "-shared", "-fPIC", "-o", c.library, "tests/rig/testdata/clock/shift.c"))
	require.NoError(t, err)
	return c
}

// Step moves the clock by whole seconds.
func (c *Clock) Step(d time.Duration) {
	c.t.Helper()
	c.shift += d
	require.NoError(c.t, os.WriteFile(c.file+".new", fmt.Append(nil, int64(c.shift.Seconds())), 0o600))
	require.NoError(c.t, os.Rename(c.file+".new", c.file))
}

func (c *Clock) env() []string {
	if c == nil {
		return nil
	}
	return []string{"LD_PRELOAD=" + c.library, "RIG_CLOCK_FILE=" + c.file}
}
