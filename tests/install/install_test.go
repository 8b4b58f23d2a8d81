//go:build install

// Package install follows docs/install.md and the README as a stranger would, with the last commit. Run it with
// make test-install.
package install

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

const module, version = "github.com/tenure-dev/tenure", "v1.999.0"

func TestInstall(t *testing.T) {
	origin, env := publish(t)
	archive := shell{t, t.TempDir(), env}
	archive.run(`"$1/scripts/dist.sh" . "$2"`, origin, runtime.GOOS+"/"+runtime.GOARCH)

	t.Run("archive", func(t *testing.T) {
		s := shell{t, archive.dir, env}
		require.Contains(t, s.run(block(t, "From an archive")), "tenure "+version)
		if runtime.GOOS == "linux" {
			program, err := elf.Open(filepath.Join(s.dir, "tenure"))
			require.NoError(t, err)
			defer program.Close()
			require.Nil(t, program.Section(".interp"), "the program is not static")
		}
		s.takeAndRelease(s.dir, block(t, "Trying it"))
	})

	t.Run("checkout", func(t *testing.T) {
		readme, err := os.ReadFile(filepath.Join(origin, "README.md"))
		require.NoError(t, err)
		serve := regexp.MustCompile("(?s)```sh\n(.*?)\n```").FindSubmatch(readme)[1]
		// go run passes no signal on, so the server gets a process group to be ended by.
		out := shell{t, origin, env}.run(`export PATH=$1:$PATH TENURE_LISTEN=$2 TENURE_SERVER=$2 TENURE_ADMIN_LISTEN=off
			set -m
			`+string(serve)+` &
			trap 'kill -- -$!' EXIT
			until tenure health; do kill -0 $!; done
			`+block(t, "Trying it"), archive.dir, rig.FreeAddr(t))
		require.Regexp(t, `holding fence \d{16}\n`, out)
	})

	t.Run("go install", func(t *testing.T) {
		s := shell{t, t.TempDir(), env}
		s.run("export GOBIN=$PWD\n" + block(t, "With Go"))
		require.Contains(t, s.run("./tenure version"), "tenure "+version)
		s.takeAndRelease(s.dir, block(t, "Trying it"))
	})

	t.Run("new module", func(t *testing.T) {
		s := shell{t, t.TempDir(), env}
		require.NoError(t, os.CopyFS(s.dir, os.DirFS("testdata/user")))
		s.run("go mod init example.test/user\n" + block(t, "The Go SDK") + "go build")
		s.takeAndRelease(archive.dir, "./user")
		require.NotContains(t, s.run("go version -m user"), "redis")
	})
}

// go install refuses a module that has one, and importers would ignore it.
func TestGoModHasNoReplace(t *testing.T) {
	require.NotRegexp(t, `"Replace": \[`, shell{t, rig.Root(t), nil}.run("go mod edit -json"))
}

// publish makes a repository with the last commit as a release. In the environment that it returns, the go command
// takes Tenure from there through git, and other modules from this machine's cache, and cannot use the network.
func publish(t *testing.T) (origin string, env []string) {
	checkout, origin := shell{t, rig.Root(t), nil}, t.TempDir()
	checkout.run(`go mod download
		git init --quiet "$1"
		git -C "$1" fetch --quiet --no-tags --update-shallow "$PWD" HEAD
		git -C "$1" reset --quiet --hard FETCH_HEAD
		git -C "$1" tag "$2"`, origin, version)
	return origin, []string{
		"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://" + origin + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
		"GOPROXY=file://" + strings.TrimSpace(checkout.run("go env GOMODCACHE")) + "/cache/download",
		"GONOPROXY=" + module, "GOSUMDB=off", "GOMODCACHE=" + t.TempDir(),
		// With the settings of scripts/dist.sh, the dependencies are compiled once for all three ways.
		"GOGC=400", "CGO_ENABLED=0", "GOFLAGS=-modcacherw -trimpath -gcflags=all=-dwarf=false",
	}
}

// block gives the commands under a heading of the page.
func block(t *testing.T, heading string) string {
	page, err := os.ReadFile(filepath.Join(rig.Root(t), "docs", "install.md"))
	require.NoError(t, err)
	match := regexp.MustCompile("(?s)\n## " + heading + "\n.*?```sh\n(.*?)```").FindSubmatch(page)
	require.NotNil(t, match, heading)
	return string(match[1])
}

type shell struct {
	t   *testing.T
	dir string
	env []string
}

// run is not limited by the rig's patience, as a first build takes minutes.
func (s shell) run(script string, args ...string) string {
	s.t.Helper()
	cmd := exec.CommandContext(s.t.Context(), "bash", append([]string{"-ec", script, "bash"}, args...)...)
	cmd.Dir, cmd.Env = s.dir, append(rig.Environ(), s.env...)
	out, err := cmd.CombinedOutput()
	require.NoError(s.t, err, "%s\n%s", script, out)
	return string(out)
}

// takeAndRelease serves with the tenure in bin, and runs a script that takes the lock "hello" there and releases it.
func (s shell) takeAndRelease(bin, script string) {
	s.t.Helper()
	server := rig.StartServerWith(s.t, rig.ServerOptions{Binary: filepath.Join(bin, "tenure")})
	require.Regexp(s.t, `holding fence \d{16}\n`, s.run("export PATH=$1:$PATH TENURE_SERVER=$2\n"+script, bin, server.Addr))
	_, err := suite.Dial(s.t, server.Addr, "").Locks.AcquireLock(s.t.Context(), &pb.AcquireLockRequest{Name: "hello"})
	require.NoError(s.t, err, "the lock was not released")
}
