package renewal

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/client/internal/retry"
)

// keepWithWallClock takes a grant of 30 s, and returns a func that steps the wall clock alone, as a suspension does.
func (r *renewer) keepWithWallClock(t *testing.T) (k *Keeper, step func(time.Duration)) {
	var offset atomic.Int64
	g := NewGroup(retry.Policy{Life: t.Context()}, func() {})
	g.wall = func(now time.Time) time.Time { return now.Round(0).Add(time.Duration(offset.Load())) }
	r.start = time.Now()
	k, err := g.Keep(t.Context(), t.Context(), Grant{SentAt: r.start, Left: DefaultTTL, ErrLost: errLost, Renew: r.renew})
	require.NoError(t, err)
	t.Cleanup(func() { g.Close(context.Canceled) })
	return k, func(by time.Duration) { offset.Add(int64(by)) }
}

func TestWallClockEndsAGrantSoonAfterASuspension(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &renewer{}
		k, step := r.keepWithWallClock(t)
		ctx := k.Context()
		step(DefaultTTL)
		<-ctx.Done()
		require.Equal(t, clockCheckEvery, time.Since(r.start))
		require.ErrorIs(t, context.Cause(ctx), errLost)
		require.Empty(t, r.sent)
	})
}

func TestAskingAfterASuspensionNeedsNoTimer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k, step := (&renewer{}).keepWithWallClock(t)
		step(DefaultTTL)
		require.Negative(t, time.Until(k.Deadline()))
		require.ErrorIs(t, k.Stop(), errLost)
	})
}

func TestShortSuspensionBringsTheRenewalForward(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &renewer{}
		k, step := r.keepWithWallClock(t)
		step(20 * time.Second)
		time.Sleep(time.Second)
		synctest.Wait()
		require.Equal(t, []time.Duration{clockCheckEvery}, r.sent)
		require.Equal(t, clockCheckEvery+27*time.Second, k.Deadline().Sub(r.start))
	})
}

func TestWallClockThatStepsBackDoesNotLengthenAGrant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &renewer{delay: time.Hour}
		k, step := r.keepWithWallClock(t)
		step(-time.Hour)
		<-k.Context().Done()
		require.Equal(t, 27*time.Second, time.Since(r.start))
	})
}
