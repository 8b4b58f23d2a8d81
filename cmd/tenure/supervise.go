package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenure-dev/tenure/internal/supervise"
)

// supervise runs the command, and returns its exit code as a shell would. ctx must end when the lease is lost.
func (j *job) supervise(ctx context.Context, deadline func() time.Time, env ...string) (int, error) {
	status, err := j.Run(ctx, deadline, env...)
	if stopped, ok := errors.AsType[*supervise.StoppedError](err); ok {
		return 0, &exitError{code: exitLost, err: fmt.Errorf("stopped the command: %s", describe(stopped.Cause))}
	}
	if status.Signaled() {
		return exitSignal + int(status.Signal()), nil
	}
	return status.ExitStatus(), err
}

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
			if err = supervise.Launch(descriptor, args[1], args[2:]); errors.Is(err, supervise.ErrNotStarted) {
				return &exitError{code: exitLost}
			}
			return cannotRun(args[2], err)
		},
	}
}

func newWatchdogCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "watchdog GRACE",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			grace, err := time.ParseDuration(args[0])
			if err != nil {
				return usageError(err)
			}
			supervise.Watchdog(grace)
			return nil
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
