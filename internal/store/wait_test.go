package store

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// These tests run on synctest's clock, so their times are exact.

// waiter is a call in Await whose every attempt asks for the same next step.
type waiter struct {
	attempts []time.Duration // when each was made
	finals   int
	err      error
	ended    bool
}

func startWaiter(ctx context.Context, s *Store, wait Wait, next Next) *waiter {
	w, start := &waiter{}, time.Now()
	go func() {
		w.err = s.Await(ctx, wait, func(final bool) (Next, error) {
			if w.attempts = append(w.attempts, time.Since(start)); final {
				w.finals++
			}
			return next, nil
		})
		w.ended = true
	}()
	synctest.Wait()
	return w
}

func forever(topics ...string) Wait { return Wait{Topics: topics, Timeout: Forever} }

func wake(s *Store, topic string) {
	s.Wake(topic)
	synctest.Wait()
}

func TestAwaitRechecksAndEndsWithAFinalAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const ms = time.Millisecond
		s, wait := New(nil, Config{}), Wait{Topics: []string{"a"}, Timeout: 2500 * ms}
		cases := map[*waiter][]time.Duration{
			startWaiter(t.Context(), s, wait, Retry(time.Hour)):               {0, 1000 * ms, 2000 * ms, 2500 * ms},
			startWaiter(t.Context(), s, wait, Retry(900*ms)):                  {0, 900 * ms, 1800 * ms, 2500 * ms},
			startWaiter(t.Context(), s, wait, RetryWithoutRecheck(time.Hour)): {0, 2500 * ms},
			startWaiter(t.Context(), s, Wait{}, Retry(0)):                     {0},
		}
		time.Sleep(time.Hour)
		synctest.Wait()
		for w, want := range cases {
			require.Equal(t, &waiter{attempts: want, finals: 1, ended: true}, w)
		}
		require.Empty(t, s.listeners.first)
	})
}

func TestWakeUpDuringAnAttemptIsNotMissed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, attempts, start := New(nil, Config{}), 0, time.Now()
		require.NoError(t, s.Await(t.Context(), forever("a"), func(bool) (Next, error) {
			if attempts++; attempts > 1 {
				return Done, nil
			}
			s.Wake("a")
			return Retry(time.Hour), nil
		}))
		require.Zero(t, time.Since(start))
	})
}

func TestWakeUpReachesOnlyTheTopicThatACallSleepsOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New(nil, Config{})
		first := startWaiter(t.Context(), s, forever("a", "b"), Retry(time.Hour))
		second := startWaiter(t.Context(), s, forever("a", "b"), Retry(time.Hour).On("b"))
		wake(s, "a")
		wake(s, "c")
		require.Equal(t, []int{2, 1}, []int{len(first.attempts), len(second.attempts)})
		wake(s, "b")
		require.Equal(t, []int{2, 2}, []int{len(first.attempts), len(second.attempts)})
	})
}

func TestAwaitEndsEarly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New(nil, Config{MaxWaiters: 2})
		ctx, cancel := context.WithCancel(t.Context())
		cancelled, drained := startWaiter(ctx, s, forever("a"), Retry(time.Hour)), startWaiter(t.Context(), s, forever("a"), Retry(time.Hour))
		require.ErrorIs(t, startWaiter(t.Context(), s, forever("b"), Done).err, ErrOverloaded)
		cancel()
		synctest.Wait()
		require.ErrorIs(t, cancelled.err, context.Canceled)
		s.Drain()
		synctest.Wait()
		require.ErrorIs(t, drained.err, ErrDraining)
	})
}

func TestWaiterThatEndsLeavesTheOthersListening(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New(nil, Config{})
		for _, order := range [][]int{{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}} {
			var (
				waiters [3]*waiter
				cancels [3]context.CancelFunc
			)
			for i := range waiters {
				ctx, cancel := context.WithCancel(t.Context())
				waiters[i], cancels[i] = startWaiter(ctx, s, forever("a"), Retry(time.Hour)), cancel
			}
			for _, i := range order {
				cancels[i]()
				synctest.Wait()
				wake(s, "a")
			}
			for wakeUps, i := range order {
				require.Len(t, waiters[i].attempts, 1+wakeUps, order)
			}
			require.Empty(t, s.listeners.first)
		}
	})
}
