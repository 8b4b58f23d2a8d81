package renewal

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/client/internal/retry"
)

// These tests run on a fake clock, so their times are exact.

var errLost = errors.New("lost")

// renewer answers each renewal of a 30 s grant after a delay, and notes when it was sent.
type renewer struct {
	delay time.Duration
	start time.Time

	mu   sync.Mutex
	sent []time.Duration
}

func (r *renewer) renew(ctx context.Context) (time.Duration, error) {
	r.mu.Lock()
	r.sent = append(r.sent, time.Since(r.start))
	r.mu.Unlock()
	select {
	case <-time.After(r.delay):
		return DefaultTTL, nil
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

// keep takes a grant whose attempt was sent age ago, and waited on the server for so long.
func (r *renewer) keep(t *testing.T, age, waited time.Duration) *Keeper {
	g := NewGroup(retry.Policy{Budget: 20 * time.Second, Life: t.Context(), Classify: func(err error) retry.Failure {
		return retry.Failure{Err: err, Message: err.Error(), Kind: retry.Unknown}
	}}, func() {})
	r.start = time.Now()
	k, err := g.Keep(t.Context(), t.Context(), Grant{
		SentAt: r.start.Add(-age), Waited: waited, Left: DefaultTTL, ErrLost: errLost, Renew: r.renew,
	})
	require.NoError(t, err)
	t.Cleanup(func() {
		_ = k.Stop()
		g.inFlight.Wait()
		require.Empty(t, g.keepers)
	})
	return k
}

func TestKeeperRenewsAtEachThirdUntilItStops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &renewer{delay: 100 * time.Millisecond}
		k := r.keep(t, 0, 0)
		time.Sleep(35 * time.Second)
		require.Equal(t, r.start.Add(57*time.Second), k.Deadline(), "it counts from the sending, not from the answer")
		require.NoError(t, k.Stop())
		time.Sleep(time.Hour)
		require.Equal(t, []time.Duration{10 * time.Second, 20 * time.Second, 30 * time.Second}, r.sent)
	})
}

func TestKeeperCountsAnswersThatComeAfterTheNextAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := (&renewer{delay: 2900 * time.Millisecond}).keep(t, 0, 0)
		time.Sleep(time.Hour)
		require.NoError(t, k.Stop())
	})
}

func TestKeeperOutlastsRefusalsByASlowServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const ttl = 2 * time.Second
		var attempts atomic.Int64
		renew := func(context.Context) (time.Duration, error) {
			refused := attempts.Add(1)%6 != 0
			time.Sleep(150 * time.Millisecond)
			if refused {
				return 0, errors.New("overloaded")
			}
			return ttl, nil
		}
		g := NewGroup(retry.Policy{Life: t.Context(), Classify: func(err error) retry.Failure {
			return retry.Failure{Err: err, Kind: retry.Overloaded, RetryAfter: time.Second}
		}}, func() {})
		defer g.Close(errors.New("closed"))
		k, err := g.Keep(t.Context(), t.Context(), Grant{TTL: ttl, SentAt: time.Now(), Left: ttl, ErrLost: errLost, Renew: renew})
		require.NoError(t, err)
		time.Sleep(time.Hour)
		require.NoError(t, k.Stop(), "five attempts in six were refused")
	})
}

func TestKeeperTriesUntilNineTenthsOfTheTTL(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &renewer{delay: time.Hour}
		k := r.keep(t, 0, 0)
		<-k.Context().Done()
		require.Equal(t, 27*time.Second, time.Since(r.start))
		require.ErrorIs(t, k.Stop(), errLost)
		synctest.Wait()
		require.GreaterOrEqual(t, r.sent[len(r.sent)-1], 26*time.Second)
	})
}

func TestClosingTheGroupEndsItsKeepersAndRefusesNewOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		closed := errors.New("closed")
		k := (&renewer{delay: time.Hour}).keep(t, 0, 0)
		time.Sleep(15 * time.Second) // Renewals are now in flight.
		k.group.Close(closed)
		require.Equal(t, closed, context.Cause(k.Context()))
		require.Equal(t, closed, k.Stop())
		_, err := k.group.Keep(t.Context(), t.Context(), Grant{SentAt: time.Now(), Left: DefaultTTL})
		require.Equal(t, closed, err)
	})
}

func TestKeepersFirstDeadline(t *testing.T) {
	for name, c := range map[string]struct {
		age, waited, want time.Duration
		renewals          int
	}{
		"slow reply":                {age: 5 * time.Second, want: 22 * time.Second},
		"after a wait":              {age: 95 * time.Second, waited: 90 * time.Second, want: 22 * time.Second},
		"server's clock runs ahead": {age: 90 * time.Second, waited: 99 * time.Second, want: 27 * time.Second},
		"late reply":                {age: 16 * time.Second, want: 27 * time.Second, renewals: 1},
		"wait that could drift":     {age: time.Hour, waited: time.Hour, want: 27 * time.Second, renewals: 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := &renewer{delay: time.Second}
				k := r.keep(t, c.age, c.waited)
				require.Equal(t, c.want, k.Deadline().Sub(r.start))
				require.Len(t, r.sent, c.renewals)
			})
		})
	}
}
