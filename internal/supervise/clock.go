package supervise

import (
	"time"

	"golang.org/x/sys/unix"
)

// The monotonic clock, and with it every timer, stands still while the machine is suspended. The wall clock goes on, but
// can be set back. So a deadline has passed as soon as either clock says so.

// clockCheckEvery is how often the watchdog looks at the wall clock.
const clockCheckEvery = 100 * time.Millisecond

// wallClock is a variable so that tests can replace it.
var wallClock = func() time.Time { return time.Now().Round(0) }

// until is the time left before t, by whichever clock leaves less.
func until(t time.Time) time.Duration { return min(time.Until(t), t.Sub(wallClock())) }

// systemClock reads the monotonic clock that all processes share.
func systemClock() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // Every system has this clock.
	return time.Duration(now.Nano())
}
