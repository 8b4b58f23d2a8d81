package supervise

import (
	"encoding/binary"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// watchdog is a second process, which kills the command's group in time if the supervisor is killed or paused.
type watchdog struct {
	process *os.Process
	pipe    *os.File
	reaped  bool // it has ended, and its id may be another process's by now
}

// order is what the supervisor sends after each renewal. Its time is absolute, so a delay in sending cannot extend it.
type order struct {
	Group      int64
	KillAt     time.Duration // by systemClock
	KillAtWall int64         // the same by the wall clock, in Unix nanoseconds
}

// left is the time until the kill, by whichever clock leaves less.
func (o order) left() time.Duration {
	return min(o.KillAt-systemClock(), time.Unix(0, o.KillAtWall).Sub(wallClock()))
}

func startWatchdog(grace time.Duration) (*watchdog, error) {
	cmd, err := selfCommand("watchdog", grace.String())
	if err != nil {
		return nil, err
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	cmd.Stdin = r
	// In a session of its own, it misses what a terminal or a shell sends to the supervisor's group.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		_ = w.Close()
		return nil, err
	}
	return &watchdog{process: cmd.Process, pipe: w}, nil
}

// arm tells the watchdog when to kill a group. Errors are ignored, because the supervisor also keeps the deadline itself.
func (w *watchdog) arm(group int, killAt time.Time) {
	// The system's clock is read first, so that a pause between the two readings brings the kill forward.
	now := systemClock()
	o := order{Group: int64(group), KillAt: now + time.Until(killAt), KillAtWall: killAt.UnixNano()}
	_ = w.pipe.SetWriteDeadline(time.Now().Add(time.Second))
	_ = binary.Write(w.pipe, binary.NativeEndian, o)
}

func (w *watchdog) stop() {
	if !w.reaped {
		_ = w.process.Kill()
		_, _ = w.process.Wait()
	}
	_ = w.pipe.Close()
}

// Watchdog is the watchdog's whole program. It reads orders from standard input, and returns when it has nothing left to
// watch.
func Watchdog(grace time.Duration) {
	// A service manager sends these to every process of a unit at once, and the watchdog has to outlive the command.
	signal.Ignore(ForwardedSignals...)
	keepWatch(readOrders(os.Stdin), grace)
}

// readOrders closes its channel when the supervisor is gone.
func readOrders(pipe io.Reader) <-chan order {
	orders := make(chan order)
	go func() {
		defer close(orders)
		// To kill(2), group 0 would mean the watchdog's own, and 1 every process.
		for o := (order{}); binary.Read(pipe, binary.NativeEndian, &o) == nil && o.Group > 1; {
			orders <- o
		}
	}()
	return orders
}

func keepWatch(orders <-chan order, grace time.Duration) {
	last, ok := <-orders
	for ok {
		select {
		case next, more := <-orders:
			if !more {
				last.KillAt = min(last.KillAt, systemClock()+grace)
				stopGroup(last)
				return
			}
			last = next
		case <-time.After(min(last.left(), clockCheckEvery)):
			if last.left() <= 0 {
				signalGroup(int(last.Group), syscall.SIGKILL)
				return
			}
		}
	}
}

func stopGroup(o order) {
	group := int(o.Group)
	signalGroup(group, syscall.SIGTERM, syscall.SIGCONT)
	for groupExists(group) {
		if o.left() <= 0 {
			signalGroup(group, syscall.SIGKILL)
			return
		}
		time.Sleep(pollInterval)
	}
}
