package lockmgr

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/storetest"
)

// A watcher keeps `alive` from expiring. Were the queue to expire without it, a late refresh would vouch for a waiter
// that has no position, and nothing would ever wake it.
func TestWaiterThatLapsedOnAWatchedLockIsToldToLookAgain(t *testing.T) {
	const ns = store.Namespace("test")
	ctx, long := t.Context(), time.Hour
	s := storetest.Open(t, rig.StartRedis(t, rig.RedisOptions{}).URL())
	m, request := &Manager{store: s}, Request{Name: "x", TTL: &long, Wait: &long}

	_, err := m.Acquire(ctx, ns, request)
	require.NoError(t, err)
	waiter, err := m.newAcquisition(ns, request)
	require.NoError(t, err)
	out, err := waiter.tryAcquire(ctx, true)
	require.NoError(t, err)
	require.True(t, out.queued)
	rig.Eventually(t, "the waiter to lapse", func() bool {
		state, err := m.read(ctx, waiter.lock, true)
		require.NoError(t, err)
		return state.Waiters == 0
	})

	refresh := waiter.lock.call(refreshScript)
	refresh.Args = []any{waiter.id}
	reply, err := s.Run(ctx, refresh)
	require.NoError(t, err)
	require.Equal(t, []string{waiter.id}, reply.Texts(1))
}
