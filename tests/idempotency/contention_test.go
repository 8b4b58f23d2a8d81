package idempotency_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/tenure-dev/tenure/tests/suite"
)

// stampede begins 50 times at once through two servers, and returns the one claim that this may give.
func stampede(t *testing.T, a, b operation) *claim {
	t.Helper()
	outcomes := make([]*outcome, 50)
	var calls errgroup.Group
	for i := range outcomes {
		calls.Go(func() (err error) {
			outcomes[i], err = []operation{a, b}[i%2].begin(&beginRequest{})
			return err
		})
	}
	require.NoError(t, calls.Wait())
	var claims []*claim
	for _, out := range outcomes {
		if out.GetInProgress() == nil {
			claims = append(claims, out.GetStarted())
		}
	}
	require.Len(t, claims, 1)
	return claims[0]
}

func oneOfManyDuplicatesStarts(t *testing.T, env *suite.Env) {
	a, b := both(t, env, "k")
	require.EqualValues(t, 1, stampede(t, a, b).GetAttempt())
}

func deadWorkerIsTakenOverOnce(t *testing.T, env *suite.Env) {
	a, b := both(t, env, "k")
	dead := a.lapsed(&beginRequest{})
	successor := stampede(t, a, b)
	require.EqualValues(t, 2, successor.GetAttempt())

	a.requireLost(dead)
	require.NoError(t, b.complete(successor, "second"))
	a.requireLost(dead)
	require.Equal(t, "second", string(a.get().GetResult()))
}

func lateCompletionRacesTakeover(t *testing.T, env *suite.Env) {
	claims := make([]*claim, 40)
	for i := range claims {
		a, _ := both(t, env, fmt.Sprint(i))
		claims[i] = a.start(&beginRequest{ClaimTtl: brief})
	}
	last, _ := both(t, env, "last")
	last.lapsed(&beginRequest{})

	for i, late := range claims {
		a, b := both(t, env, fmt.Sprint(i))
		completion := make(chan error, 1)
		go func() { completion <- a.complete(late, "late") }()
		out := b.ask(&beginRequest{})

		want := "late"
		if err := <-completion; err == nil {
			require.Equal(t, want, string(out.GetCompleted().GetResult()), "outcome: %v", out)
		} else {
			requireClaimLost(t, err)
			want = "takeover"
			require.NoError(t, b.complete(out.GetStarted(), want))
		}
		require.Equal(t, want, string(a.get().GetResult()))
	}
}

func waitersGetTheResult(t *testing.T, env *suite.Env) {
	a, b := both(t, env, "k")
	c := a.start(&beginRequest{})
	waiters := []func() *outcome{a.await(), b.await(), b.await()}
	require.NotNil(t, b.ask(&beginRequest{Wait: brief}).GetInProgress())
	require.NoError(t, a.complete(c, "receipt"))
	for _, waiter := range waiters {
		require.Equal(t, "receipt", string(waiter().GetCompleted().GetResult()))
	}
}

func waiterTakesOverALapsedClaim(t *testing.T, env *suite.Env) {
	const ttl = 500 * time.Millisecond
	a, b := both(t, env, "k")
	firstSent := time.Now()
	a.start(&beginRequest{ClaimTtl: durationpb.New(ttl)})

	sent := time.Now()
	c := b.start(&beginRequest{Wait: long})
	require.GreaterOrEqual(t, time.Since(firstSent), ttl, "taken over before the claim lapsed")
	require.EqualValues(t, 2, c.GetAttempt())
	require.Equal(t, time.Hour, c.GetTtl().AsDuration(), "waiting uses up none of the claim")
	require.Positive(t, c.GetWaited().AsDuration())
	require.Less(t, c.GetWaited().AsDuration(), time.Since(sent))
}

func waitEndsInProgress(t *testing.T, env *suite.Env) {
	a, b := both(t, env, "k")
	a.start(&beginRequest{})
	sent := time.Now()
	requireLeft(t, time.Hour, b.ask(&beginRequest{Wait: brief}).GetInProgress().GetRetryAfter())
	require.GreaterOrEqual(t, time.Since(sent), brief.AsDuration())
	requireLeft(t, 25*time.Hour, a.get().GetRemaining())
}
