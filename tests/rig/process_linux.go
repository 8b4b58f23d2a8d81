package rig

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

// dieWithParent covers the endings that run no cleanup: a panic, a timeout and
// a kill of the test process.
func dieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}

// awaitStop returns once every thread of the child has stopped. On a busy
// machine some run on for a while after SIGSTOP was sent.
func awaitStop(pid int) error {
	for {
		var info unix.Siginfo
		err := unix.Waitid(unix.P_PID, pid, &info, unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil)
		if !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
