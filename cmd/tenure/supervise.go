package main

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
	// pollInterval is how soon the end of a process that sends no SIGCHLD is noticed.
	pollInterval = 10 * time.Millisecond
	// maxKillMargin is the longest that SIGKILL comes before the deadline.
	maxKillMargin = time.Second
)

var errTooLate = errors.New("the lease was not renewed in time")

// supervisor runs a job in a process group of its own, and sees to it that the group does not outlive the deadline.
type supervisor struct {
	*job
	deadline func() time.Time
	watchdog *watchdog
	terminal *terminal
	group    int // also the command's process id

	killAt   time.Time
	stopping bool // SIGTERM was sent
	killed   bool // SIGKILL was sent
	ended    bool // the command has, though its group may not have
	status   syscall.WaitStatus
	lost     error // why the command was stopped
}

// supervise returns the command's exit code once nothing of its group is left. ctx must end when the lease is lost.
func (j *job) supervise(ctx context.Context, deadline func() time.Time, env ...string) (code int, err error) {
	children := make(chan os.Signal, 1)
	signal.Notify(children, syscall.SIGCHLD)
	defer signal.Stop(children)
	adoptOrphans()

	s := &supervisor{job: j, deadline: deadline}
	if s.watchdog, err = startWatchdog(j.grace); err != nil {
		return 0, fmt.Errorf("starting the watchdog: %w", err)
	}
	defer s.watchdog.dismiss()
	gate, err := launch(j.path, j.args, env)
	if err != nil {
		return 0, fmt.Errorf("starting the command: %w", err)
	}
	s.group = gate.pid
	s.terminal = openTerminal(s.group)
	defer s.terminal.close()

	s.extend()
	if s.enforce(ctx); !s.stopping {
		gate.open()
	}
	gate.close()
	s.wait(ctx, children)
	return s.result()
}

func (s *supervisor) wait(ctx context.Context, children <-chan os.Signal) {
	for lost := ctx.Done(); ; {
		s.reap()
		if s.ended && !groupExists(s.group) {
			return
		}
		s.enforce(ctx)
		// What SIGKILL did not end belongs to another user, or is stuck in the kernel. The lease is kept for it.
		if s.killed && ctx.Err() != nil && time.Since(s.killAt) > maxKillMargin {
			warn("process group %d survived SIGKILL, and may still be at work", s.group)
			s.lost = context.Cause(ctx)
			return
		}
		s.terminal.lendIfWanted()
		select {
		case sig := <-s.signals:
			// A stopped process acts on nothing until it is continued.
			signalGroup(s.group, sig.(syscall.Signal), syscall.SIGCONT)
		case <-lost:
			lost = nil
		case <-children:
		case <-time.After(s.nextLook()):
		}
	}
}

// enforce sends the signal that is due, if any.
func (s *supervisor) enforce(ctx context.Context) {
	// Past killAt the watchdog has struck, whatever renewal has come since.
	if !s.stopping && ctx.Err() == nil && time.Now().Before(s.killAt) {
		s.extend()
	}
	switch {
	case s.stopping:
	case s.ended:
		s.stop(nil)
	case ctx.Err() != nil:
		s.stop(context.Cause(ctx))
	case time.Until(s.killAt) <= s.grace:
		s.stop(errTooLate)
	}
	if s.stopping && !s.killed && !time.Now().Before(s.killAt) {
		s.killed = true
		signalGroup(s.group, syscall.SIGKILL)
	}
}

// extend follows the deadline as renewals move it.
func (s *supervisor) extend() {
	if at := s.deadline().Add(-min(s.ttl/20, maxKillMargin)); !at.Equal(s.killAt) {
		s.killAt = at
		s.watchdog.arm(s.group, at)
	}
}

func (s *supervisor) stop(lost error) {
	s.stopping, s.lost = true, lost
	if time.Until(s.killAt) > s.grace {
		s.killAt = time.Now().Add(s.grace)
	}
	signalGroup(s.group, syscall.SIGTERM, syscall.SIGCONT)
}

func (s *supervisor) nextLook() time.Duration {
	if s.stopping {
		return pollInterval
	}
	return min(time.Until(s.killAt)-s.grace, s.ttl/10, 200*time.Millisecond)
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
			s.ended, s.status = true, status
			if !s.stopping && status.Signal() == syscall.SIGKILL && !time.Now().Before(s.killAt) {
				s.stop(errTooLate) // That was the watchdog.
			}
		case pid == s.watchdog.process.Pid:
			s.watchdog.reaped = true
		}
	}
}

func (s *supervisor) result() (int, error) {
	switch {
	case s.lost != nil:
		return 0, &exitError{code: exitLost, err: fmt.Errorf("stopped the command: %s", describe(s.lost))}
	case s.status.Signaled():
		return exitSignal + int(s.status.Signal()), nil
	}
	return s.status.ExitStatus(), nil
}

// signalGroup reports nothing: a group that is gone needs no signal, and one that refuses it shows in groupExists.
func signalGroup(group int, signals ...syscall.Signal) {
	for _, sig := range signals {
		_ = syscall.Kill(-group, sig)
	}
}

func groupExists(group int) bool {
	return !errors.Is(syscall.Kill(-group, 0), syscall.ESRCH)
}
