// Package supervise runs a command that must not outlive a lease.
//
// Three processes take part. The supervisor is the calling process: it renews the lease, and signals the command's process
// group when the lease is about to end. The watchdog kills that group if the supervisor is itself killed or paused. The
// launcher waits until the watchdog knows of the group, and then becomes the command. The last two are this same
// program, which must have the subcommands "watchdog" and "launch" that call Watchdog and Launch.
package supervise

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
)

const (
	// pollInterval is how often a group that is stopping is checked. Only the exit of a direct child sends SIGCHLD.
	pollInterval = 10 * time.Millisecond
	// maxKillMargin bounds how long before the lease's deadline SIGKILL is sent.
	maxKillMargin = time.Second
)

// ForwardedSignals are those that a supervisor should pass on to its command.
var ForwardedSignals = []os.Signal{
	syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2,
}

var errTooLate = errors.New("the lease was not renewed in time")

// StoppedError says that the command was stopped because its lease was lost, or was about to be.
type StoppedError struct{ Cause error }

func (e *StoppedError) Error() string { return "stopped the command: " + e.Cause.Error() }

// Command is a program that may run only while a lease lasts.
type Command struct {
	Path string
	// Args begins with the command's name.
	Args []string
	// TTL is the lease's full length.
	TTL time.Duration
	// Grace is the time from SIGTERM to SIGKILL.
	Grace time.Duration
	// Signals are passed on to the command's process group.
	Signals chan os.Signal
	// Warn shows a message to the user.
	Warn func(format string, args ...any)
}

// supervisor is the state of one Run.
type supervisor struct {
	*Command
	deadline func() time.Time
	watchdog *watchdog
	terminal *terminal
	group    int // also the command's process id

	killAt   time.Time
	killedAt time.Time // when SIGKILL was sent, if it was
	stopping bool      // SIGTERM was sent
	exited   bool      // the command has exited, though others in its group may still run
	status   syscall.WaitStatus
	lost     error // why the command was stopped
}

// Run starts the command in a process group of its own, with env added to its environment, and returns once that whole
// group is gone. deadline tells when the lease now ends, and ctx must end if the lease is lost.
func (c *Command) Run(ctx context.Context, deadline func() time.Time, env ...string) (_ syscall.WaitStatus, err error) {
	children := make(chan os.Signal, 1)
	signal.Notify(children, syscall.SIGCHLD)
	defer signal.Stop(children)
	adoptOrphans()

	s := &supervisor{Command: c, deadline: deadline}
	if s.watchdog, err = startWatchdog(c.Grace); err != nil {
		return 0, fmt.Errorf("starting the watchdog: %w", err)
	}
	defer s.watchdog.stop()
	gate, err := startLauncher(c.Path, c.Args, env)
	if err != nil {
		return 0, fmt.Errorf("starting the command: %w", err)
	}
	s.group = gate.pid
	s.terminal = openTerminal(s.group, c.Warn)
	defer s.terminal.close()

	s.followDeadline()
	if s.enforce(ctx); !s.stopping {
		gate.open()
	}
	gate.close()
	s.wait(ctx, children)
	if s.lost != nil {
		return 0, &StoppedError{s.lost}
	}
	return s.status, nil
}

func (s *supervisor) wait(ctx context.Context, children <-chan os.Signal) {
	for lost := ctx.Done(); ; {
		s.reap()
		if s.exited && !groupExists(s.group) {
			return
		}
		s.enforce(ctx)
		// A process that survives SIGKILL belongs to another user, or is stuck in the kernel. The supervisor waits for it
		// for as long as it can keep the lease.
		if s.killed() && ctx.Err() != nil && time.Since(s.killedAt) > maxKillMargin {
			s.Warn("process group %d survived SIGKILL, and may still be at work", s.group)
			s.lost = context.Cause(ctx)
			return
		}
		s.terminal.lendIfWanted()
		select {
		case sig := <-s.Signals:
			// A stopped process acts on nothing until it is continued.
			signalGroup(s.group, sig.(syscall.Signal), syscall.SIGCONT)
		case <-lost:
			lost = nil
		case <-children:
		case <-time.After(s.nextCheck()):
		}
	}
}

// enforce sends the signal that is due, if any.
func (s *supervisor) enforce(ctx context.Context) {
	// Once killAt has passed the watchdog has killed the group, so a renewal that comes later changes nothing.
	if !s.stopping && ctx.Err() == nil && until(s.killAt) > 0 {
		s.followDeadline()
	}
	switch {
	case s.stopping:
	case s.exited:
		s.stop(nil)
	case ctx.Err() != nil:
		s.stop(context.Cause(ctx))
	case until(s.killAt) <= s.Grace:
		s.stop(errTooLate)
	}
	if s.stopping && !s.killed() && until(s.killAt) <= 0 {
		s.killedAt = time.Now()
		signalGroup(s.group, syscall.SIGKILL)
	}
}

func (s *supervisor) killed() bool { return !s.killedAt.IsZero() }

// followDeadline moves the time of the kill, here and in the watchdog, when a renewal has moved the lease's deadline.
func (s *supervisor) followDeadline() {
	if at := s.deadline().Add(-min(s.TTL/20, maxKillMargin)); !at.Equal(s.killAt) {
		s.killAt = at
		s.watchdog.arm(s.group, at)
	}
}

func (s *supervisor) stop(lost error) {
	s.stopping, s.lost = true, lost
	if until(s.killAt) > s.Grace {
		s.killAt = time.Now().Add(s.Grace)
	}
	signalGroup(s.group, syscall.SIGTERM, syscall.SIGCONT)
}

func (s *supervisor) nextCheck() time.Duration {
	if s.stopping {
		return pollInterval
	}
	return min(until(s.killAt)-s.Grace, s.TTL/10, 200*time.Millisecond)
}

// reap collects every child that has ended or stopped: the command, the watchdog and adopted orphans.
func (s *supervisor) reap() {
	for {
		var status syscall.WaitStatus
		pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG|syscall.WUNTRACED, nil)
		switch {
		case pid <= 0:
			return
		case status.Stopped():
			s.terminal.stopped(status.StopSignal())
		case pid == s.group:
			s.exited, s.status = true, status
			if !s.stopping && status.Signal() == syscall.SIGKILL && until(s.killAt) <= 0 {
				s.stop(errTooLate) // That was the watchdog.
			}
		case pid == s.watchdog.process.Pid:
			s.watchdog.reaped = true
		}
	}
}

// signalGroup ignores errors. A group that is gone needs no signal, and groupExists still finds one that refused it.
func signalGroup(group int, signals ...syscall.Signal) {
	for _, sig := range signals {
		_ = syscall.Kill(-group, sig)
	}
}

func groupExists(group int) bool {
	return !errors.Is(syscall.Kill(-group, 0), syscall.ESRCH)
}
