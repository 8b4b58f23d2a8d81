package locks

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/suite"
)

func revokeStopsRenewal(t *testing.T, env *suite.Env) {
	a, b := both(t, env)
	r := shared("x", 0)
	r.Metadata = []byte("kept")
	revoked, bystander := a.take(r), a.take(shared("x", 0))
	assert.True(t, b.revoke(revoked, false))

	_, err := a.renew(revoked, long)
	requireLost(t, err)
	assert.ErrorContains(t, err, `revoked it: "stuck"`)
	_, err = a.renew(bystander, long)
	require.NoError(t, err)
	a.release(bystander)

	// Its holder may still believe in the lease, so nobody else gets the lock yet.
	holder := b.get("x").Holders[0]
	assert.True(t, holder.Revoked)
	assert.Equal(t, r.Metadata, holder.Metadata)
	requireOrder(a, revoked, b.queue(exclusive("x")))
}

func forcedRevokeFreesAtOnce(t *testing.T, env *suite.Env) {
	a, b := both(t, env)
	holder := a.take(exclusive("x"))
	next := a.queue(exclusive("x"))
	assert.True(t, b.revoke(holder, true))
	assert.Greater(t, next.granted().Fence, holder.Fence)
	_, err := a.renew(holder, long)
	requireLost(t, err)
}

func revokeCannotHitASuccessor(t *testing.T, env *suite.Env) {
	a, b := both(t, env)
	old := a.take(exclusive("x"))
	a.release(old)
	successor := a.take(exclusive("x"))
	assert.False(t, b.revoke(old, true))
	assert.False(t, b.revoke(old, false))
	_, err := a.renew(successor, long)
	assert.NoError(t, err)
}

func watchFollowsTheHolders(t *testing.T, env *suite.Env) {
	a, b := both(t, env)
	first := a.take(exclusive("x"))
	stream, err := b.WatchLock(env.Ctx, &tenurev1.WatchLockRequest{Name: "x"})
	require.NoError(t, err)
	next := func() []*tenurev1.LockHolder {
		resp, err := stream.Recv()
		require.NoError(t, err)
		return resp.Lock.Holders
	}
	assert.Equal(t, []int64{first.Fence}, fences(next()))
	assert.Zero(t, a.get("x").Waiters, "a watcher is no waiter")

	a.revoke(first, false)
	assert.True(t, next()[0].Revoked)
	a.release(first)
	assert.Empty(t, next())

	steady := a.take(shared("x", 0))
	assert.Equal(t, []int64{steady.Fence}, fences(next()))
	second := a.take(shared("x", 0))
	lastingFences := []int64{steady.Fence, second.Fence}
	assert.Equal(t, lastingFences, fences(next()))

	// A brief lease may lapse before any watch has seen it. A new watch says at once whether it has.
	brief := a.take(lasting(time.Second, shared("x", 0)))
	stream, err = b.WatchLock(env.Ctx, &tenurev1.WatchLockRequest{Name: "x"})
	require.NoError(t, err)
	seen := fences(next())
	if slices.Contains(seen, brief.Fence) {
		seen = fences(next())
	}
	assert.Equal(t, lastingFences, seen, "an expiry is a change too")
}

func listPagesByPrefix(t *testing.T, env *suite.Env) {
	a, b := both(t, env)
	want := map[string]int64{}
	for i := range 25 {
		l := a.take(exclusive(fmt.Sprintf("job[*]/%d", i)))
		want[l.Name] = l.Fence
	}
	a.take(exclusive("job*/1"))
	a.release(a.take(exclusive("job[*]/free")))
	dialIn(t, env.Addrs[0], env.Namespace+"-other").take(exclusive("job[*]/foreign"))

	listed := map[string]int64{}
	req := &tenurev1.ListLocksRequest{Prefix: "job[*]/", PageSize: 4}
	for i := 0; i == 0 || req.PageToken != ""; i++ {
		page, err := []server{a, b}[i%2].ListLocks(env.Ctx, req)
		require.NoError(t, err)
		require.LessOrEqual(t, len(page.Locks), 4)
		for _, lock := range page.Locks {
			listed[lock.Name] = lock.Holders[0].Fence
		}
		req.PageToken = page.NextPageToken
	}
	assert.Equal(t, want, listed)
}
