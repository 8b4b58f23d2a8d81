package locks

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/tests/suite"
)

// requireOrder releases the holder, and then each waiter's lease in turn. One served early would block the rest.
func requireOrder(s server, holder *lease, waiters ...*waiter) {
	s.t.Helper()
	for _, w := range waiters {
		require.True(s.t, s.release(holder))
		next := w.granted()
		require.Greater(s.t, next.Fence, holder.Fence)
		holder = next
	}
	require.True(s.t, s.release(holder))
}

func waitersAreServedInOrder(t *testing.T, env *suite.Env) {
	a, b := both(t, env)
	holder := a.take(exclusive("x"))
	var waiters []*waiter
	for i := range 12 {
		waiters = append(waiters, []server{a, b, b}[i%3].queue(exclusive("x")))
	}
	for _, w := range waiters {
		require.True(t, a.release(holder))
		b.refused(exclusive("x")) // A try cannot slip in during the hand-off.
		holder = w.granted()
	}
	assert.Zero(t, a.get("x").Waiters)
}

func waitElapses(t *testing.T, env *suite.Env) {
	a, b := both(t, env)
	a.take(exclusive("x"))
	r := exclusive("x")
	r.Wait = dur(150 * time.Millisecond)
	asked := time.Now()
	b.refused(r)
	assert.GreaterOrEqual(t, time.Since(asked), 150*time.Millisecond)
	assert.Zero(t, a.get("x").Waiters)
}

func expiryWakesTheHead(t *testing.T, env *suite.Env) {
	a, b := both(t, env)
	asked := time.Now()
	abandoned := a.take(lasting(300*time.Millisecond, exclusive("x")))
	next := b.wait(exclusive("x")).granted()
	assert.GreaterOrEqual(t, time.Since(asked), 300*time.Millisecond)
	assert.Greater(t, next.Fence, abandoned.Fence)
}

func longWaitGivesAWholeLease(t *testing.T, env *suite.Env) {
	a, b := both(t, env)
	const ttl = 200 * time.Millisecond
	holder := a.take(exclusive("x"))
	sent := time.Now()
	w := b.queue(lasting(ttl, exclusive("x")))
	a.take(lasting(3*ttl, exclusive("timer")))
	a.awaitFree("timer")
	a.release(holder)

	assert.Equal(t, ttl, w.granted().Ttl.AsDuration())
	assert.GreaterOrEqual(t, w.resp.Waited.AsDuration(), 3*ttl)
	deadline := sent.Add(w.resp.Waited.AsDuration() + ttl)
	a.awaitFree("x")
	assert.False(t, time.Now().Before(deadline), "the lease ended before the deadline that its holder was given")
}

func cancelledWaiterLeavesTheQueue(t *testing.T, env *suite.Env) {
	a, b := both(t, env)
	holder := a.take(exclusive("x"))
	cancelled, next := a.queue(exclusive("x")), b.queue(exclusive("x"))
	cancelled.cancel()
	a.awaitWaiters("x", 1)
	requireOrder(a, holder, next)
}

// Every lease lasts an hour, so one left behind would stop the test.
func waiterCancelledAsItWinsHoldsUpNobody(t *testing.T, env *suite.Env) {
	a, b := both(t, env)
	holder := a.take(exclusive("x"))
	for range 15 {
		r := exclusive("x")
		cancelled, next := a.queue(r), b.queue(exclusive("x"))
		b.release(holder)
		cancelled.cancel()
		b.withdraw(r)
		holder = next.granted()
	}
}

func withdrawalRefusesALateAcquire(t *testing.T, env *suite.Env) {
	a, b := both(t, env)
	late := exclusive("x")
	assert.False(t, b.withdraw(late))
	_, err := a.try(late)
	requireWithdrawn(t, err)

	won, queued := exclusive("x"), exclusive("x")
	a.take(won)
	w := a.queue(queued)
	assert.False(t, b.withdraw(queued))
	requireWithdrawn(t, w.failure())

	assert.True(t, b.withdraw(won))
	_, err = a.try(won)
	requireWithdrawn(t, err)
	assert.Empty(t, a.get("x").Holders)
}

func retryOnAnotherInstanceKeepsItsPlace(t *testing.T, env *suite.Env) {
	a, b := both(t, env)
	holder := a.take(exclusive("x"))
	r := exclusive("x")
	first, later := a.queue(r), a.queue(exclusive("x"))
	first.cancel()
	require.Error(t, first.failure())
	a.awaitWaiters("x", 1)
	requireOrder(a, holder, b.queue(r), later)
}
