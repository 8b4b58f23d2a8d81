package supervise

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// gate is a pipe on which the launcher waits until the watchdog has been told of its group. Without it, a supervisor that
// was killed or paused just after starting the command would leave it unwatched.
type gate struct {
	pid  int
	pipe *os.File
}

// startLauncher runs "tenure launch" as the leader of a new process group.
func startLauncher(path string, args, env []string) (*gate, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	// ExtraFiles would replace a descriptor 3 that is meant for the command, so the pipe is inherited under its own number.
	if _, err := unix.FcntlInt(r.Fd(), unix.F_SETFD, 0); err != nil {
		return nil, errors.Join(err, w.Close())
	}
	cmd, err := selfCommand(append([]string{"launch", fmt.Sprint(r.Fd()), path}, args...)...)
	if err == nil {
		cmd.Env = append(os.Environ(), env...)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		err = cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return &gate{pid: cmd.Process.Pid, pipe: w}, nil
}

func selfCommand(args ...string) (*exec.Cmd, error) {
	self, err := os.Executable()
	return exec.Command(self, args...), err
}

// open can fail only if the launcher has exited, and SIGCHLD reports that anyway.
func (g *gate) open()  { _, _ = g.pipe.Write([]byte{1}) }
func (g *gate) close() { _ = g.pipe.Close() }

// ErrNotStarted is returned by Launch if the supervisor closed the gate without opening it.
var ErrNotStarted = errors.New("the supervisor did not let the command start")

// Launch is the launcher's whole program. It waits for the gate with the given descriptor to open, and then replaces this
// process with the command. It returns only if it fails.
func Launch(descriptor int, path string, args []string) error {
	pipe := os.NewFile(uintptr(descriptor), "gate")
	if _, err := pipe.Read(make([]byte, 1)); err != nil {
		return ErrNotStarted
	}
	_ = pipe.Close()
	return syscall.Exec(path, args, os.Environ())
}
