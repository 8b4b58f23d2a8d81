package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"
)

// gate holds a new process back from becoming the command, until the watchdog has been told of its group. So there is
// no moment at which a killed or paused supervisor leaves the command unwatched.
type gate struct {
	pid  int
	pipe *os.File
}

// launch starts tenure launch as the leader of a new process group.
func launch(path string, args, env []string) (*gate, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	// It is inherited under its own number, since ExtraFiles would cover a descriptor 3 that is meant for the command.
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

// open fails only if the process has ended, which the supervisor hears of anyway.
func (g *gate) open()  { _, _ = g.pipe.Write([]byte{1}) }
func (g *gate) close() { _ = g.pipe.Close() }

func newLaunchCommand() *cobra.Command {
	return &cobra.Command{
		Use:                "launch DESCRIPTOR PATH ARG...",
		Hidden:             true,
		DisableFlagParsing: true,
		Args:               cobra.MinimumNArgs(3),
		RunE: func(_ *cobra.Command, args []string) error {
			descriptor, err := strconv.Atoi(args[0])
			if err != nil {
				return usageError(err)
			}
			pipe := os.NewFile(uintptr(descriptor), "gate")
			if _, err := pipe.Read(make([]byte, 1)); err != nil {
				return &exitError{code: exitLost}
			}
			_ = pipe.Close()
			return cannotRun(args[2], syscall.Exec(args[1], args[2:], os.Environ()))
		},
	}
}

// cannotRun gives a command that does not start the exit code that a shell would.
func cannotRun(name string, err error) error {
	code := exitCannotRun
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, os.ErrNotExist) {
		code = exitNoCommand
	}
	if lookup, ok := errors.AsType[*exec.Error](err); ok {
		err = lookup.Err
	}
	return &exitError{code: code, err: fmt.Errorf("cannot run %q: %w", name, err)}
}
