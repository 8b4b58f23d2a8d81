package history

import (
	"fmt"
	"math"
	"time"

	"golang.org/x/sys/unix"
)

// Time is a reading of CLOCK_MONOTONIC in nanoseconds, which all processes of a machine share.
type Time int64

// Now reads the clock.
func Now() Time { return At(time.Now()) }

// At converts a time that has a monotonic reading.
func At(t time.Time) Time { return originTime.Add(t.Sub(origin)) }

// Add returns t+d.
func (t Time) Add(d time.Duration) Time { return t + Time(d) }

// Sub returns t-u.
func (t Time) Sub(u Time) time.Duration { return time.Duration(t - u) }

func (t Time) String() string { return fmt.Sprintf("%.6f", time.Duration(t).Seconds()) }

// Go hides the origin of its monotonic readings, so one instant is read from both clocks.
var origin, originTime = calibrate()

// calibrate keeps the tightest of many readings, because the process can be preempted in the middle of any one.
func calibrate() (at time.Time, reading Time) {
	tightest := time.Duration(math.MaxInt64)
	for range 1000 {
		var now unix.Timespec
		before := time.Now()
		if err := unix.ClockGettime(unix.CLOCK_MONOTONIC, &now); err != nil {
			panic(err)
		}
		if gap := time.Since(before); gap < tightest {
			tightest, at, reading = gap, before.Add(gap/2), Time(now.Nano())
		}
	}
	return at, reading
}
