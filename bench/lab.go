package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// patience bounds every wait for something that should take a moment.
const patience = time.Minute

// The roles of processes, by which CPU time is reported.
const (
	roleClient = "client"
	roleServer = "server"
	roleRedis  = "redis"
)

// lab holds one contender's processes and connections.
type lab struct {
	ctx context.Context
	options
	label string // of the current run

	children []*child
	admin    string // the Tenure server's admin address, if there is one
	cleanups []func()
}

// child is a server process.
type child struct {
	role   string
	pid    int
	log    string
	exited chan struct{}
}

func (l *lab) onClose(cleanup func()) { l.cleanups = append(l.cleanups, cleanup) }

// close leaves the lab empty, and fit for another run.
func (l *lab) close() {
	for _, cleanup := range slices.Backward(l.cleanups) {
		cleanup()
	}
	l.children, l.admin, l.cleanups = nil, "", nil
}

// spawn runs a program in an empty folder of its own, and returns once it listens on addr.
func (l *lab) spawn(role, addr, program string, args ...string) error {
	program, err := exec.LookPath(program)
	if err != nil {
		return err
	}
	if program, err = filepath.Abs(program); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(l.scratch, "bench-")
	if err != nil {
		return err
	}
	l.onClose(func() { _ = os.RemoveAll(dir) })
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()

	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = dir, log, log, childAttributes()
	// These would configure a Tenure server behind the benchmark's back.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(pair string) bool {
		return strings.HasPrefix(pair, "TENURE_") || strings.HasPrefix(pair, "OTEL_")
	})
	if err := cmd.Start(); err != nil {
		return err
	}
	c := &child{role: role, pid: cmd.Process.Pid, log: log.Name(), exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait()
		close(c.exited)
	}()
	l.children = append(l.children, c)
	l.onClose(func() {
		_ = cmd.Process.Kill()
		<-c.exited
	})
	return l.await(filepath.Base(program)+" to listen", func() (bool, error) { return c.listening(addr) })
}

func (c *child) listening(addr string) (bool, error) {
	select {
	case <-c.exited:
		return false, errors.New("it exited")
	default:
	}
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return false, nil
	}
	return true, conn.Close()
}

// await polls until done is true.
func (l *lab) await(what string, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(l.ctx, patience)
	defer cancel()
	for {
		ok, err := done()
		if ok && err == nil {
			return nil
		}
		if err == nil {
			err = sleep(ctx, 5*time.Millisecond)
		}
		if err != nil {
			return fmt.Errorf("waiting for %s: %w", what, err)
		}
	}
}

// explain adds the end of each server's log to a failure.
func (l *lab) explain(err error) error {
	if l.ctx.Err() != nil {
		return context.Cause(l.ctx)
	}
	for _, c := range l.children {
		if log, _ := os.ReadFile(c.log); len(log) > 0 {
			err = fmt.Errorf("%w\n\nThe %s log ends:\n%s", err, c.role, log[max(0, len(log)-1000):])
		}
	}
	return err
}

// freeAddrs finds n different loopback addresses that nothing listens on.
func freeAddrs(n int) ([]string, error) {
	var addrs []string
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		addrs = append(addrs, listener.Addr().String())
	}
	return addrs, nil
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
