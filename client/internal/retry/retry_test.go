package retry

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// These tests run on a fake clock, so their times are exact.

const budget = 20 * time.Second

var (
	errFinal, errUnknown     = errors.New("final"), errors.New("unknown")
	errOverloaded, errDenied = errors.New("overloaded"), errors.New("denied")

	kinds = map[error]Kind{errFinal: Final, errUnknown: Unknown, errOverloaded: Overloaded, errDenied: Denied}
)

func newLoop(life context.Context) *Loop {
	classify := func(err error) Failure { return Failure{Err: err, Message: err.Error(), Kind: kinds[err]} }
	return &Loop{Policy: Policy{Budget: budget, Classify: classify, Life: life}}
}

// play gives each attempt the next outcome, and then repeats the last.
func play(ctx context.Context, l *Loop, outcomes ...error) error {
	_, err := Do(ctx, l, func(context.Context, time.Duration) (any, error) {
		return nil, outcomes[min(l.Attempts, len(outcomes))-1]
	})
	return err
}

func TestWhichErrorIsReported(t *testing.T) {
	for name, c := range map[string]struct {
		outcomes []error
		want     error
	}{
		"success after failures":         {[]error{errUnknown, errOverloaded, nil}, nil},
		"an answer settles the outcome":  {[]error{errUnknown, errFinal, nil}, errFinal},
		"overloaded throughout":          {[]error{errOverloaded}, errOverloaded},
		"overloaded after no answer":     {[]error{errUnknown, errOverloaded}, errUnknown},
		"denied after nothing was taken": {[]error{errOverloaded, errDenied, nil}, errDenied},
		"denied after no answer":         {[]error{errUnknown, errOverloaded, errDenied, nil}, errUnknown},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				require.ErrorIs(t, play(t.Context(), newLoop(t.Context()), c.outcomes...), c.want)
			})
		})
	}
}

func TestFailuresUseTheBudgetAndNoMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		require.ErrorIs(t, play(t.Context(), newLoop(t.Context()), errUnknown), errUnknown)
		require.WithinRange(t, time.Now(), start.Add(budget-MaxPause), start.Add(budget))
	})
}

func TestCallersThatAreRefusedTogetherReturnApart(t *testing.T) {
	const delay = 100 * time.Millisecond
	var pauses []time.Duration
	for range 1000 {
		pauses = append(pauses, new(Backoff).After(delay))
	}
	require.GreaterOrEqual(t, slices.Min(pauses), delay)
	require.Greater(t, slices.Max(pauses)-slices.Min(pauses), delay/3)
}

func TestTimeSpentWaitingIsNotTakenFromTheBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLoop(t.Context())
		l.Wait = time.Hour
		left, err := Do(t.Context(), l, func(_ context.Context, waitLeft time.Duration) (time.Duration, error) {
			if l.Attempts > 1 {
				return waitLeft, nil
			}
			time.Sleep(10 * time.Minute)
			return 0, errUnknown
		})
		require.NoError(t, err)
		require.InDelta(t, 50*time.Minute, left, float64(firstPause))
	})
}

func TestTheEndOfTheContextOrTheClientStopsTheLoop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		err := play(ctx, newLoop(t.Context()), errUnknown)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.ErrorIs(t, err, errUnknown)

		closed := errors.New("closed")
		life, end := context.WithTimeoutCause(t.Context(), time.Second, closed)
		defer end()
		require.Equal(t, closed, play(t.Context(), newLoop(life), errUnknown))
	})
}
