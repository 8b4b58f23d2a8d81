package store

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// workers are calls in one line, each of which wants one piece of work. An attempt takes a millisecond.
type workers struct {
	s       *Store
	cancels []context.CancelFunc

	mu       sync.Mutex
	work     int
	attempts int
	served   []int
	failed   int
	// instead replaces the attempts of the workers for which it returns an error.
	instead func(worker int) error
}

var testLine = Line{Name: "line", Topics: []string{"work"}}

func startWorkers(t *testing.T, count int) *workers {
	w := &workers{s: New(nil, Config{}), instead: func(int) error { return nil }}
	for i := range count {
		ctx, cancel := context.WithCancel(t.Context())
		w.cancels = append(w.cancels, cancel)
		go func() {
			wait := Wait{Topics: []string{string(rune('a' + i))}, Line: testLine, Timeout: Forever}
			if w.s.Await(ctx, wait, func(bool) (Next, error) { return w.attempt(i) }) != nil {
				w.locked(func() { w.failed++ })
			}
		}()
		synctest.Wait()
	}
	w.pass(time.Millisecond)
	w.locked(func() { w.attempts = 0 })
	t.Cleanup(func() { time.Sleep(time.Minute) }) // Attempts that are under way have to end.
	return w
}

func (w *workers) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

func (w *workers) attempt(worker int) (next Next, err error) {
	defer time.Sleep(time.Millisecond)
	var instead func(int) error
	w.locked(func() { instead = w.instead })
	if err := instead(worker); err != nil {
		return Done, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.attempts++; w.work == 0 {
		return RetryInLine(time.Hour), nil
	}
	w.work, w.served = w.work-1, append(w.served, worker)
	return Done.Waking(w.work), nil
}

func (w *workers) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// add makes work, and lets far less than a Recheck pass.
func (w *workers) add(work int) {
	w.locked(func() { w.work += work })
	w.s.Wake("work")
	w.pass(10 * time.Millisecond)
}

func TestAnIdleLinePollsOnceASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := startWorkers(t, 100)
		w.pass(10 * time.Second)
		require.Equal(t, 10, w.attempts)

		w.locked(func() { w.work = 3 }) // Its wake-up is lost.
		w.pass(Recheck + 10*time.Millisecond)
		require.ElementsMatch(t, []int{0, 1, 2}, w.served)

		for _, cancel := range w.cancels {
			cancel()
		}
		w.pass(time.Second)
		require.Empty(t, w.s.lines.byName)
		require.Empty(t, w.s.listeners.first)
	})
}

func TestAWakeUpWakesAsManyAsThereIsWorkInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := startWorkers(t, 100)
		w.add(1)
		w.add(1)
		require.Equal(t, []int{0, 1}, w.served)
		require.Equal(t, 4, w.attempts, "each job takes an attempt, and one more that finds nothing")

		w.add(30)
		require.Len(t, w.served, 32)
		require.LessOrEqual(t, w.attempts, 4+2*30)
	})
}

func TestACallThatFailsPassesItsTurnOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := startWorkers(t, 10)
		w.cancels[0]()
		w.pass(0)
		w.instead = func(worker int) error {
			if worker < 3 {
				return errors.New("its own trouble")
			}
			return nil
		}
		w.add(1)
		require.Equal(t, []int{3}, w.served)
		require.Equal(t, 3, w.failed)
	})
}

func TestAStuckAttemptHoldsItsLineUpForOneRecheck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := startWorkers(t, 3)
		w.instead = func(worker int) error {
			if worker == 0 {
				time.Sleep(30 * time.Second)
			}
			return nil
		}
		w.add(1)
		w.pass(Recheck)
		require.Equal(t, []int{1}, w.served)
	})
}

func TestAnOutageEndsAWholeLineAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := startWorkers(t, 100)
		w.instead = func(int) error { return ErrUnavailable }
		w.add(0)
		require.Equal(t, 100, w.failed)
	})
}

func TestACallsOwnTopicWakesItAnywhereInItsLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := startWorkers(t, 3)
		w.work = 1
		wake(w.s, "c")
		require.Equal(t, []int{2}, w.served)
	})
}

func TestALineMissesNoWakeUpDuringAnAttemptAndNoDueTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, start := New(nil, Config{}), time.Now()
		var attempts []time.Duration
		require.NoError(t, s.Await(t.Context(), Wait{Line: testLine, Timeout: 700 * time.Millisecond}, func(bool) (Next, error) {
			if attempts = append(attempts, time.Since(start)/time.Millisecond); len(attempts) == 1 {
				s.Wake("work")
			}
			return RetryInLine(300 * time.Millisecond), nil
		}))
		require.Equal(t, []time.Duration{0, 0, 300, 600, 700}, attempts)
	})
}

func TestStreamsTakeTurnsAndABlockedReportHoldsNobodyUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, line := New(nil, Config{}), Line{Name: "line", Topics: []string{"work"}, Rotates: true}
		var attempts, reports [3]atomic.Int32
		for i := range attempts {
			report := func() error {
				if reports[i].Add(1); i == 0 {
					<-t.Context().Done()
				}
				return t.Context().Err()
			}
			go func() {
				_ = s.Await(t.Context(), Wait{Line: line, Report: report, Timeout: Forever}, func(bool) (Next, error) {
					attempts[i].Add(1)
					return RetryInLine(time.Hour), nil
				})
			}()
			synctest.Wait()
		}
		for range 4 {
			wake(s, "work")
		}
		require.Equal(t, []int32{1, 3, 3}, []int32{attempts[0].Load(), attempts[1].Load(), attempts[2].Load()})

		time.Sleep(10*Recheck + time.Millisecond)
		synctest.Wait()
		require.EqualValues(t, 6+10, attempts[1].Load()+attempts[2].Load())
		require.GreaterOrEqual(t, min(reports[1].Load(), reports[2].Load()), int32(3+10), "each has a heartbeat every second")
	})
}
