package rig

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// RedisBuild is a Redis or Valkey server program.
type RedisBuild struct {
	// Name is the product and version that it reports, as in "redis-8.8".
	Name string
	// Binary is the value for [RedisOptions.Binary].
	Binary string
}

var versionLine = regexp.MustCompile(`(\w+) server v=(\d+\.\d+)`)

// Builds returns the servers to test on; the first is the default. They are
// those listed, as in PATH, by TENURE_TEST_REDIS, or else redis-server from
// PATH or from .tools/redis.
//
// The list is never empty, so a loop over it cannot pass by doing nothing: on a
// machine without Redis it has one entry, and starting that one skips the test.
func Builds(t testing.TB) []RedisBuild {
	t.Helper()
	var builds []RedisBuild
	for _, binary := range redisBinaries(t) {
		out, err := exec.Command(binary, "--version").CombinedOutput()
		require.NoError(t, err, "%s --version: %s", binary, out)
		match := versionLine.FindStringSubmatch(string(out))
		require.NotNil(t, match, "%s --version: no version in %q", binary, out)
		builds = append(builds, RedisBuild{Name: strings.ToLower(match[1]) + "-" + match[2], Binary: binary})
	}
	if len(builds) == 0 {
		return []RedisBuild{{Name: "redis"}}
	}
	return builds
}

func redisBinaries(t testing.TB) []string {
	t.Helper()
	var binaries []string
	for _, entry := range filepath.SplitList(os.Getenv("TENURE_TEST_REDIS")) {
		if entry == "" {
			continue
		}
		// Each package's tests run in its own folder, so a relative path is
		// taken from the module's root.
		binary := firstProgram(filepath.Join(Root(t), entry), entry)
		require.NotEmpty(t, binary, "TENURE_TEST_REDIS lists %q, which is not a program", entry)
		binaries = append(binaries, binary)
	}
	if len(binaries) > 0 {
		return binaries
	}
	if binary := firstProgram("redis-server", filepath.Join(Root(t), ".tools/redis/bin/redis-server")); binary != "" {
		return []string{binary}
	}
	return nil
}

func defaultBinary(t testing.TB) string {
	t.Helper()
	binaries := redisBinaries(t)
	if len(binaries) == 0 {
		Skip(t, "needs a real Redis: put redis-server on PATH or set TENURE_TEST_REDIS")
	}
	return binaries[0]
}
