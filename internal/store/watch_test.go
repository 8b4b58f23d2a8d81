package store_test

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/internal/fair"
	"github.com/tenure-dev/tenure/internal/store"
)

// watched is a record that holds a number, and takes readTime to read. These tests run on a fake clock, so their times are exact.
type watched struct {
	*store.Store
	watches *store.Watches[int]
	value   chan int // holds the value
	reads   chan struct{}
	failing atomic.Bool
}

const readTime = 10 * time.Millisecond

func newWatched(config store.Config) *watched {
	s := store.New(nil, config)
	w := &watched{Store: s, watches: store.NewWatches[int](s), value: make(chan int, 1), reads: make(chan struct{}, 1000)}
	w.value <- 0
	return w
}

func (w *watched) set(value int) {
	<-w.value
	w.value <- value
}

func (w *watched) read(_ context.Context, last *int) (store.Finding[int], error) {
	value := <-w.value
	w.value <- value
	w.reads <- struct{}{}
	time.Sleep(readTime)
	if value < 0 {
		panic("damaged")
	}
	if w.failing.Load() {
		return store.Finding[int]{}, io.EOF
	}
	return store.Finding[int]{State: &value, Size: value, Changed: last == nil || *last != value}, nil
}

// watcher's channels are unbuffered, so it is slow until the test receives.
type watcher struct {
	states chan int
	ended  chan error
}

func (w *watched) follow(ctx context.Context, confirm func() error) watcher {
	out := watcher{make(chan int), make(chan error, 1)}
	send := func(s *store.Snapshot[int]) error {
		select {
		case out.states <- s.State:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	go func() {
		out.ended <- w.watches.Follow(ctx, store.Watch[int]{Topic: "t", Read: w.read, Send: send, Confirm: confirm})
	}()
	synctest.Wait()
	return out
}

func onFakeClock(t *testing.T, test func(context.Context, *testing.T)) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		test(ctx, t)
		cancel()
		time.Sleep(2 * readTime)
	})
}

func TestWatchersShareEachReadAndASlowOneSkipsToTheLatest(t *testing.T) {
	onFakeClock(t, func(ctx context.Context, t *testing.T) {
		w := newWatched(store.Config{})
		slow, others := w.follow(ctx, nil), []watcher{}
		for range 100 {
			others = append(others, w.follow(ctx, nil))
		}
		for value := range 4 {
			if value > 0 {
				w.set(value)
				w.Wake("t")
			}
			for _, other := range others {
				require.Equal(t, value, <-other.states)
			}
		}
		require.Len(t, w.reads, 2+3)
		require.Equal(t, []int{0, 3}, []int{<-slow.states, <-slow.states})
	})
}

func TestNewWatcherIsNotGivenAReadThatBeganBeforeItsCall(t *testing.T) {
	onFakeClock(t, func(ctx context.Context, t *testing.T) {
		w := newWatched(store.Config{})
		first := w.follow(ctx, nil)
		w.set(1)
		require.Equal(t, 1, <-w.follow(ctx, nil).states)
		require.Equal(t, []int{0, 1}, []int{<-first.states, <-first.states})
	})
}

func TestWatcherIsConfirmedEachRecheckHoweverManyJoin(t *testing.T) {
	onFakeClock(t, func(ctx context.Context, t *testing.T) {
		w, confirmations := newWatched(store.Config{}), make(chan struct{}, 1000)
		<-w.follow(ctx, func() error { confirmations <- struct{}{}; return nil }).states
		for range 250 {
			<-w.follow(ctx, func() error { return nil }).states
		}
		require.Len(t, confirmations, 2)
		time.Sleep(3 * store.Recheck)
		require.Len(t, confirmations, 5)
	})
}

func TestReaderOutlivesItsFirstWatcherAndEndsWithItsLast(t *testing.T) {
	onFakeClock(t, func(ctx context.Context, t *testing.T) {
		w, memory := newWatched(store.Config{}), fair.NewBudget(1000)
		firstCtx, endFirst := context.WithCancel(ctx)
		secondCtx, endSecond := context.WithCancel(ctx)
		caller := &store.Caller{Context: firstCtx}
		caller.Memory.Open(memory, "")
		first, second := w.follow(caller, nil), w.follow(secondCtx, nil)
		<-second.states
		endFirst()
		require.ErrorIs(t, <-first.ended, context.Canceled)
		caller.Memory.Close()

		w.set(100) // with no wake-up
		require.Equal(t, 100, <-second.states)
		require.Equal(t, 200, memory.Total())
		endSecond()
		reads := len(w.reads)
		time.Sleep(time.Minute)
		require.Len(t, w.reads, reads)
		require.Zero(t, memory.Total())
	})
}

func TestWatchesEnd(t *testing.T) {
	for want, cause := range map[string]func(*watched){
		store.ErrDraining.Error(): func(w *watched) { w.Drain() },
		io.EOF.Error():            func(w *watched) { w.failing.Store(true) },
		"damaged":                 func(w *watched) { w.set(-1) },
	} {
		onFakeClock(t, func(ctx context.Context, t *testing.T) {
			w := newWatched(store.Config{MaxWaiters: 2})
			watchers := []watcher{w.follow(ctx, nil), w.follow(ctx, nil)}
			require.True(t, errors.Is(<-w.follow(ctx, nil).ended, store.ErrOverloaded))
			for _, one := range watchers {
				<-one.states
			}
			cause(w)
			for _, one := range watchers {
				require.ErrorContains(t, <-one.ended, want)
			}
		})
	}
}
