package main

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRivalsCatchALockThatExcludesNobody(t *testing.T) {
	broken := func(string) (mutex, error) {
		return func(context.Context) (func(context.Context) error, error) {
			return func(context.Context) error { return nil }, nil
		}, nil
	}
	var holders sync.WaitGroup
	holders.Add(2)
	steps, err := rivals(broken, 2, func() { holders.Done(); holders.Wait() })
	require.NoError(t, err)
	outcomes := make(chan error)
	for _, s := range steps {
		go func() {
			_, err := s(t.Context())
			outcomes <- err
		}()
	}
	assert.ErrorIs(t, errors.Join(<-outcomes, <-outcomes), errOverlap)
}

func TestAStrandedWaitBeginsAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		attempts := 0
		lock := restarting(func(ctx context.Context) (func(context.Context) error, error) {
			if attempts++; attempts != 2 {
				<-ctx.Done()
			}
			return func(context.Context) error { return ctx.Err() }, ctx.Err()
		})
		unlock, err := lock(t.Context())
		require.NoError(t, err)
		time.Sleep(2 * strandedAfter)
		require.NoError(t, unlock(t.Context()), "a holder is not cut off")

		ctx, cancel := context.WithTimeout(t.Context(), strandedAfter/2)
		defer cancel()
		_, err = lock(ctx)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.Equal(t, 3, attempts)
	})
}

func TestOneFailedStepFailsTheRun(t *testing.T) {
	refused := errors.New("refused")
	d := newLoad(t.Context())
	d.add([]step{timed(func(context.Context) error { return nil }), timed(func(context.Context) error { return refused })})
	d.callers.Wait()
	_, err := d.measure(&lab{ctx: t.Context(), options: options{duration: time.Millisecond}})
	assert.ErrorIs(t, err, refused)
	assert.ErrorContains(t, err, "1 steps failed")
}

func TestErrorsThatTheServerCountedFailTheRun(t *testing.T) {
	const clean = "# HELP tenure_errors_total Errors.\ntenure_calls_total 7\ntenure_errors_total{reason=\"A\"} 0\n"
	assert.NoError(t, countedErrors(clean))
	assert.ErrorContains(t, countedErrors(clean+"tenure_errors_total{reason=\"B\"} 10\n"), `reason="B"`)
	assert.ErrorContains(t, countedErrors(clean+"tenure_redis_errors_total 1\n"), "tenure_redis_errors_total")
	assert.ErrorContains(t, countedErrors("tenure_calls_total 7\n"), "no count of errors")
}
