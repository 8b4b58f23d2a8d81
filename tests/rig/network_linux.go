package rig

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// outerNamespace names the network namespace of the process that started this one. Only RunIsolated sets it.
const outerNamespace = "TENURE_TEST_OUTER_NETWORK"

// A process's group id becomes the mark of each connection that it opens, and so shows on the packets of both directions.
const markConnections = `table ip marks {
	map groups { type gid : mark; }
	chain output { type filter hook output priority 0; ct state new ct mark set meta skgid map @groups; }
}`

// RunIsolated is m.Run for a package whose tests use a [Network]. It runs the test program again in a network namespace
// of its own, which has only loopback, so the machine's firewall is never touched. Where that cannot be done, the tests
// run in place and [NewNetwork] skips.
//
// Nothing can be downloaded in there, so name the packages that the tests will [Build], by their import paths.
func RunIsolated(m *testing.M, programs ...string) int {
	own, err := os.Readlink("/proc/self/ns/net")
	if err != nil {
		return m.Run()
	}
	if outer := os.Getenv(outerNamespace); outer != "" {
		parent, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/net", os.Getppid()))
		if outer == parent && outer != own {
			errNotIsolated = prepareNamespace()
		}
		return m.Run()
	}
	if _, err := exec.LookPath("nft"); err != nil {
		return m.Run()
	}
	// Listing the packages downloads their modules. If that fails, so does Build, which says why.
	_ = exec.Command("go", append([]string{"list", "-buildvcs=false", "-deps"}, programs...)...).Run()

	cmd := exec.Command("/proc/self/exe")
	cmd.Args, cmd.Env = os.Args, append(os.Environ(), outerNamespace+"="+own)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	runtime.LockOSThread() // The parent-death signal follows the thread that forked.
	if err := cmd.Start(); err != nil {
		errNotIsolated = fmt.Errorf("no network namespace: %w", err)
		return m.Run()
	}
	if cmd.Wait() != nil {
		return 1
	}
	return 0
}

func prepareNamespace() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	lo, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	lo.SetUint16(unix.IFF_UP)
	return errors.Join(unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, lo), nft(markConnections))
}
