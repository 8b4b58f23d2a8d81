package locks

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/suite"
)

func readersShareAndWritersExclude(t *testing.T, env *suite.Env) {
	a, b := both(t, env)
	first, second := a.take(shared("x", 0)), b.take(shared("x", 0))
	state := a.get("x")
	assert.Equal(t, tenurev1.LockMode_LOCK_MODE_SHARED, state.Mode)
	assert.Equal(t, []int64{first.Fence, second.Fence}, fences(state.Holders))
	assert.Less(t, first.Fence, second.Fence)

	a.release(first)
	b.refused(exclusive("x"))
	a.release(second)
	b.take(exclusive("x"))
	a.refused(shared("x", 0))
}

func neitherSideStarves(t *testing.T, env *suite.Env) {
	a, b := both(t, env)
	reader := a.take(shared("x", 0))
	writer := b.queue(exclusive("x"))
	a.refused(shared("x", 0))
	readers := []*waiter{a.queue(shared("x", 0)), b.queue(shared("x", 0)), a.queue(shared("x", 0))}
	lastWriter := b.queue(exclusive("x"))

	a.release(reader)
	a.release(writer.granted())
	for _, r := range readers {
		r.granted()
	}
	assert.Len(t, a.get("x").Holders, 3)
	for _, r := range readers {
		a.release(r.granted())
	}
	lastWriter.granted()
}

func semaphoreAdmitsItsLimit(t *testing.T, env *suite.Env) {
	a, b := both(t, env)
	first := a.take(shared("x", 2))
	b.take(shared("x", 2))
	a.refused(shared("x", 2))
	third, _ := b.queue(shared("x", 2)), a.queue(shared("x", 2))

	a.release(first)
	third.granted()
	state := b.get("x")
	assert.Len(t, state.Holders, 2)
	assert.EqualValues(t, 1, state.Waiters)
	assert.EqualValues(t, 2, state.MaxHolders)
}

func disagreeingLimitIsAnError(t *testing.T, env *suite.Env) {
	a, b := both(t, env)
	holder := a.take(shared("x", 3))
	for _, limit := range []int32{0, 2, 4} {
		err := b.wait(shared("x", limit)).failure()
		suite.RequireReason(t, err, codes.FailedPrecondition, tenurev1.ErrorReason_ERROR_REASON_MAX_HOLDERS_MISMATCH)
		assert.ErrorContains(t, err, "which is 3")
	}
	a.release(holder)
	b.take(shared("x", 4))
}

func sharedHoldersExpireAlone(t *testing.T, env *suite.Env) {
	a, b := both(t, env)
	steady := a.take(shared("x", 2))
	brief := b.take(lasting(200*time.Millisecond, shared("x", 2)))
	next := a.wait(shared("x", 2)).granted()

	_, err := b.renew(brief, long)
	requireLost(t, err)
	assert.Equal(t, []int64{steady.Fence, next.Fence}, fences(b.get("x").Holders))
}

func thousandHoldersKeepTheirMetadata(t *testing.T, env *suite.Env) {
	a, b := both(t, env)
	count := 1000
	if env.Backend == "embedded" {
		count = 50 // Its Lua is far slower.
	}
	metadata := map[int64]string{}
	join := func(i int) *lease {
		r := shared("x", 0)
		r.Metadata = []byte(strings.Repeat(fmt.Sprint(i), i%7))
		l := a.take(r)
		metadata[l.Fence] = string(r.Metadata)
		return l
	}
	var leases []*lease
	for i := range count {
		leases = append(leases, join(i))
	}
	for i := 0; i < count; i += 10 {
		require.True(t, b.release(leases[i]))
		delete(metadata, leases[i].Fence)
		_, err := b.renew(leases[i+1], 2*long)
		require.NoError(t, err)
		join(count + i)
	}

	shown := map[int64]string{}
	for _, holder := range b.get("x").Holders {
		shown[holder.Fence] = string(holder.Metadata)
	}
	assert.Equal(t, metadata, shown)
	if count == 1000 {
		a.refused(shared("x", 0))
	}
}
