package supervise

import (
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// terminal lends the controlling terminal to the command. Only the foreground process group can read a terminal, and the
// command is in a group of its own.
type terminal struct {
	tty    *os.File // nil if there is none
	group  int      // the command's
	wanted bool     // the command should get the terminal as soon as the supervisor has it
	warn   func(format string, args ...any)
}

// openTerminal ignores some signals. Call it after the command's process has started, or that would ignore them too.
func openTerminal(group int, warn func(string, ...any)) *terminal {
	// A suspended supervisor would stop renewing. Ignoring SIGTTOU also lets it take the terminal back.
	signal.Ignore(syscall.SIGTSTP, syscall.SIGTTOU, syscall.SIGTTIN)
	t := &terminal{group: group, warn: warn}
	t.tty, _ = os.Open("/dev/tty")
	// In a pipeline a pager may need the terminal, so there the command gets it only when it tries to use it.
	t.wanted = term.IsTerminal(syscall.Stdin) && term.IsTerminal(syscall.Stdout)
	t.lendIfWanted()
	return t
}

// stopped is told why a process of the command has stopped.
func (t *terminal) stopped(by syscall.Signal) {
	switch by {
	case syscall.SIGTTIN, syscall.SIGTTOU:
		t.wanted = true
	case syscall.SIGTSTP:
		// A suspended command would keep the lease and do nothing, or lose the lease and be killed.
		signalGroup(t.group, syscall.SIGCONT)
		t.warn("the command cannot be suspended while it holds a lease")
	}
}

// lendIfWanted does nothing while the supervisor is itself in the background.
func (t *terminal) lendIfWanted() {
	if t.wanted && t.pass(syscall.Getpgrp(), t.group) {
		t.wanted = false
		signalGroup(t.group, syscall.SIGCONT)
	}
}

func (t *terminal) close() {
	if t.tty != nil {
		t.pass(t.group, syscall.Getpgrp())
		_ = t.tty.Close()
	}
}

// pass moves the foreground from one process group to another, if the first has it.
func (t *terminal) pass(from, to int) bool {
	if t.tty == nil {
		return false
	}
	fd := int(t.tty.Fd())
	foreground, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP)
	return err == nil && foreground == from && unix.IoctlSetPointerInt(fd, unix.TIOCSPGRP, to) == nil
}
