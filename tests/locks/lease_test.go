package locks

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

func oneHolderAtATime(t *testing.T, env *suite.Env) {
	a, b := both(t, env)
	r := exclusive("x")
	r.Owner = "worker-1"
	first := a.take(r)

	_, err := b.try(exclusive("x"))
	requireHeld(t, err)
	assert.ErrorContains(t, err, `"worker-1"`)

	assert.True(t, b.release(first))
	assert.False(t, a.release(first))
	second := b.take(exclusive("x"))
	assert.Greater(t, second.Fence, first.Fence)
	assert.Less(t, second.Fence, int64(1)<<53)
	assert.NotEqual(t, first.LeaseId, second.LeaseId)
}

func getShowsTheHolder(t *testing.T, env *suite.Env) {
	a, b := both(t, env)
	assert.Empty(t, b.get("x").Holders)
	r := exclusive("x")
	r.Owner, r.Metadata = "höst:1", []byte("\x00\xff10.0.0.1")
	before := time.Now().Truncate(time.Millisecond)
	l := a.take(r)

	state := b.get("x")
	require.Len(t, state.Holders, 1)
	holder := state.Holders[0]
	assert.Equal(t, tenurev1.LockMode_LOCK_MODE_EXCLUSIVE, state.Mode)
	assert.Equal(t, r.Owner, holder.Owner)
	assert.Equal(t, r.Metadata, holder.Metadata)
	assert.Equal(t, l.Fence, holder.Fence)
	assert.WithinRange(t, holder.AcquiredAt.AsTime(), before, time.Now())
	assert.InDelta(t, long-rig.Patience, holder.Remaining.AsDuration(), float64(rig.Patience))
	assert.NotContains(t, state.String(), l.LeaseId)
}

func ttlDefaultsAndRoundsUp(t *testing.T, env *suite.Env) {
	a, _ := both(t, env)
	assert.Equal(t, 30*time.Second, a.take(&request{Name: "unset"}).Ttl.AsDuration())
	assert.Equal(t, 1001*time.Millisecond, a.take(lasting(time.Second+1, exclusive("part"))).Ttl.AsDuration())
}

func lapsedLeaseIsNotRevived(t *testing.T, env *suite.Env) {
	a, b := both(t, env)
	asked := time.Now()
	lapsed := a.take(lasting(200*time.Millisecond, exclusive("x")))
	b.awaitFree("x")
	assert.GreaterOrEqual(t, time.Since(asked), 200*time.Millisecond)

	_, err := a.renew(lapsed, long)
	requireLost(t, err)
	successor := b.take(exclusive("x"))
	_, err = a.renew(lapsed, long)
	requireLost(t, err)
	assert.False(t, a.release(lapsed))
	assert.Equal(t, []int64{successor.Fence}, fences(a.get("x").Holders))
}

func renewalNeverShortens(t *testing.T, env *suite.Env) {
	a, b := both(t, env)
	l := a.take(exclusive("x"))
	longer, err := b.renew(l, 3*long)
	require.NoError(t, err)
	assert.Equal(t, l.Fence, longer.Fence)
	assert.Equal(t, 3*long, longer.Ttl.AsDuration())

	kept, err := a.renew(l, time.Second)
	require.NoError(t, err)
	assert.Greater(t, kept.Ttl.AsDuration(), 2*long)
	assert.Greater(t, b.get("x").Holders[0].Remaining.AsDuration(), 2*long)
}

func onlyTheLeaseIDRenewsOrReleases(t *testing.T, env *suite.Env) {
	a, b := both(t, env)
	l, other := a.take(exclusive("x")), a.take(exclusive("y"))
	for _, id := range []string{other.LeaseId, l.LeaseId[:len(l.LeaseId)-1], l.LeaseId + "a", "*"} {
		forged := &lease{Name: "x", LeaseId: id}
		_, err := b.renew(forged, long)
		requireLost(t, err)
		assert.False(t, b.release(forged))
	}
	assert.False(t, dialIn(t, env.Addrs[0], env.Namespace+"-other").release(l))
	assert.True(t, b.release(l))
}

func repeatedAcquireGivesTheSameLease(t *testing.T, env *suite.Env) {
	a, b := both(t, env)
	r := exclusive("x")
	first := a.take(r)
	granted := time.Now()
	rig.Eventually(t, "time to pass", func() bool { return time.Since(granted) > 20*time.Millisecond })

	passed := time.Since(granted)
	again := b.take(r)
	assert.Equal(t, first.LeaseId, again.LeaseId)
	assert.Equal(t, first.Fence, again.Fence)
	assert.LessOrEqual(t, again.Ttl.AsDuration(), long-passed+time.Millisecond)

	r.Mode = tenurev1.LockMode_LOCK_MODE_SHARED
	_, err := b.try(r)
	suite.RequireReason(t, err, codes.InvalidArgument, tenurev1.ErrorReason_ERROR_REASON_REQUEST_ID_REUSED)
}

func namesAreOnlyText(t *testing.T, env *suite.Env) {
	a, b := both(t, env)
	names := []string{"x", "X", "x ", "{x}", "}{", "x:queue", "queue:x", "*", "x\x00", "x\r\nFLUSHALL", "é", "e\u0301", "') error('", "watch"}
	held := map[string]int64{}
	for _, name := range names {
		held[name] = a.take(exclusive(name)).Fence
	}
	for name, fence := range held {
		assert.Equal(t, []int64{fence}, fences(b.get(name).Holders), "%q", name)
	}
}

func contendersNeverOverlap(t *testing.T, env *suite.Env) {
	a, b := both(t, env)
	var inside, lastFence atomic.Int64
	var contenders sync.WaitGroup
	for i := range 16 {
		s := []server{a, b}[i%2]
		contenders.Go(func() {
			for range 10 {
				r := exclusive("x")
				r.Wait = dur(long)
				l, err := s.try(r)
				if !assert.NoError(t, err) {
					return
				}
				assert.EqualValues(t, 1, inside.Add(1))
				assert.Less(t, lastFence.Swap(l.Fence), l.Fence)
				_, err = s.renew(l, long)
				assert.NoError(t, err)
				inside.Add(-1)
				_, err = s.ReleaseLock(s.ctx, &tenurev1.ReleaseLockRequest{Name: "x", LeaseId: l.LeaseId})
				assert.NoError(t, err)
			}
		})
	}
	contenders.Wait()
}
