package lockmgr

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/tests/rig"
)

func TestWaitersAreGrantedInOrderOfArrival(t *testing.T) {
	f := start(t)
	lease := f.hold(exclusive())
	first, second := f.enqueue(exclusive()), f.enqueue(exclusive())
	f.end(lease)
	f.refuse(exclusive(), ErrHeld)
	require.False(t, f.granted(second))
	require.True(t, f.granted(first))
	f.end(Lease{ID: first.leaseID})
	require.True(t, f.granted(second))
}

func TestSharedRequestDoesNotPassAnExclusiveWaiter(t *testing.T) {
	f := start(t)
	f.hold(shared(0))
	f.enqueue(exclusive())
	f.refuse(shared(0), ErrHeld)
}

func TestDeadWaiterHoldsUpNobody(t *testing.T) {
	f := start(t)
	lease := f.hold(exclusive())
	dead, next := f.enqueue(exclusive()), f.enqueue(exclusive())
	f.end(lease)
	f.missDeadline(dead)
	require.True(t, f.granted(next))
}

func TestWaiterThatWasTakenForDeadGoesBackToItsPosition(t *testing.T) {
	f := start(t)
	lease := f.hold(exclusive())
	slow := f.enqueue(exclusive())
	f.missDeadline(slow)
	next := f.enqueue(exclusive())
	require.Equal(t, 1, f.state().Waiters)
	require.False(t, f.granted(slow))
	f.end(lease)
	require.False(t, f.granted(next))
	require.True(t, f.granted(slow))
}

func TestCancelledWaiterLeavesTheQueueAndItsRetryGetsItsPositionBack(t *testing.T) {
	f, r := start(t), exclusive()
	r.Wait = new(time.Hour)
	lease := f.hold(exclusive())
	ctx, cancel := context.WithCancel(t.Context())
	result := make(chan error, 1)
	go func() {
		_, err := f.Acquire(ctx, ns, r)
		result <- err
	}()
	rig.Eventually(t, "the call to wait", func() bool { return f.Waiters() == 1 })
	next := f.enqueue(exclusive())
	cancel()
	require.ErrorIs(t, <-result, context.Canceled)
	require.Equal(t, 1, f.state().Waiters)

	retry := f.enqueue(r)
	f.end(lease)
	require.False(t, f.granted(next))
	require.True(t, f.granted(retry))
}

func TestOnlyTheHeadIsToldWhenTheLeaseLapses(t *testing.T) {
	f := start(t)
	f.hold(exclusive())
	head, second := f.enqueue(exclusive()), f.enqueue(exclusive())
	out, err := head.tryAcquire(t.Context(), true)
	require.NoError(t, err)
	require.InDelta(t, time.Hour, out.retryAfter, float64(30*time.Minute))
	out, err = second.tryAcquire(t.Context(), true)
	require.NoError(t, err)
	require.Zero(t, out.retryAfter)
}

// A watcher keeps `alive` from expiring. Were the queue to expire without it, a late refresh would keep alive a waiter
// that has no position, and nothing would ever wake it.
func TestWaiterThatLapsedOnAWatchedLockIsToldToTryAgain(t *testing.T) {
	f, ctx := start(t), t.Context()
	f.hold(exclusive())
	waiter := f.enqueue(exclusive())
	f.missDeadline(waiter)
	queue, alive := theLock.Key(queueKind, name), theLock.Key(aliveKind, name)
	require.True(t, f.redis.Client.PExpire(ctx, queue, 30*time.Minute).Val())

	watch := f.newReading(theLock, nil)
	watch.watching = true
	state, err := watch.finish(ctx)
	require.NoError(t, err)
	require.Zero(t, state.Waiters)
	require.Equal(t, f.redis.Client.PExpireTime(ctx, alive).Val(), f.redis.Client.PExpireTime(ctx, queue).Val())

	refresh := theLock.call(refreshScript)
	refresh.Args = []any{waiter.id}
	reply, err := f.store.Run(ctx, refresh)
	require.NoError(t, err)
	require.Equal(t, []string{waiter.id}, reply.Texts(1))
}
