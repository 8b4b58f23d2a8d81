package locks

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/durationpb"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/suite"
)

func errorOf[T any](_ T, err error) error { return err }

func badInputChangesNothing(t *testing.T, env *suite.Env) {
	a, _ := both(t, env)
	held := a.take(exclusive("held"))
	tooLong := strings.Repeat("é", 257)
	acquire := func(r *request) error { return errorOf(a.try(r)) }
	release := func(r *tenurev1.ReleaseLockRequest) error { return errorOf(a.ReleaseLock(env.Ctx, r)) }
	revoke := func(r *tenurev1.RevokeLockRequest) error { return errorOf(a.RevokeLock(env.Ctx, r)) }
	list := func(r *tenurev1.ListLocksRequest) error { return errorOf(a.ListLocks(env.Ctx, r)) }
	watch, err := a.WatchLock(env.Ctx, &tenurev1.WatchLockRequest{})
	require.NoError(t, err)

	for _, c := range []struct {
		field, limit string
		err          error
	}{
		{"name", "512", acquire(&request{})},
		{"name", "512", acquire(&request{Name: tooLong})},
		{"ttl", "100ms to 24h", acquire(&request{Name: "x", Ttl: dur(0)})},
		{"ttl", "100ms to 24h", acquire(&request{Name: "x", Ttl: dur(-time.Second)})},
		{"ttl", "100ms to 24h", acquire(&request{Name: "x", Ttl: dur(99 * time.Millisecond)})},
		{"ttl", "100ms to 24h", acquire(&request{Name: "x", Ttl: dur(24*time.Hour + 1)})},
		{"ttl", "100ms to 24h", acquire(&request{Name: "x", Ttl: &durationpb.Duration{Seconds: math.MaxInt64}})},
		{"wait", "24h", acquire(&request{Name: "x", Wait: dur(-1)})},
		{"wait", "24h", acquire(&request{Name: "x", Wait: dur(25 * time.Hour)})},
		{"owner", "512", acquire(&request{Name: "x", Owner: tooLong})},
		{"metadata", "4096", acquire(&request{Name: "x", Metadata: make([]byte, 4097)})},
		{"mode", "exclusive or shared", acquire(&request{Name: "x", Mode: 7})},
		{"max_holders", "shared", acquire(&request{Name: "x", MaxHolders: 2})},
		{"max_holders", "1 to 1000", acquire(shared("x", 1001))},
		{"max_holders", "1 to 1000", acquire(shared("x", -1))},
		{"request_id", "16 to 128", acquire(&request{Name: "x", RequestId: make([]byte, 15)})},
		{"request_id", "16 to 128", acquire(&request{Name: "x", RequestId: make([]byte, 129)})},
		{"lease_id", "required", errorOf(a.renew(&lease{Name: "held"}, long))},
		{"ttl", "100ms to 24h", errorOf(a.renew(held, 0))},
		{"lease_id", "required", release(&tenurev1.ReleaseLockRequest{Name: "held"})},
		{"lease_id", "not both", release(&tenurev1.ReleaseLockRequest{Name: "held", LeaseId: held.LeaseId, RequestId: suite.RequestID()})},
		{"name", "512", errorOf(a.GetLock(env.Ctx, &tenurev1.GetLockRequest{}))},
		{"name", "512", errorOf(watch.Recv())},
		{"fence", "2^53", revoke(&tenurev1.RevokeLockRequest{Name: "held", Force: true})},
		{"reason", "512", revoke(&tenurev1.RevokeLockRequest{Name: "held", Fence: held.Fence, Reason: tooLong})},
		{"prefix", "512", list(&tenurev1.ListLocksRequest{Prefix: tooLong})},
		{"page_size", "1 to 1000", list(&tenurev1.ListLocksRequest{PageSize: 1001})},
		{"page_token", "previous page", list(&tenurev1.ListLocksRequest{PageToken: "!"})},
	} {
		suite.RequireReason(t, c.err, codes.InvalidArgument, tenurev1.ErrorReason_ERROR_REASON_INVALID_ARGUMENT)
		assert.Equal(t, c.field, suite.Info(c.err).Metadata["field"])
		assert.ErrorContains(t, c.err, c.field)
		assert.ErrorContains(t, c.err, c.limit)
	}
	assert.Empty(t, a.get("x").Holders)
	_, err = a.renew(held, long)
	assert.NoError(t, err)
}

func inputAtTheLimitsIsAccepted(t *testing.T, env *suite.Env) {
	a, b := both(t, env)
	text := strings.Repeat("é", 256)
	r := &request{
		Name: text, Owner: text, Metadata: make([]byte, 4096), Ttl: dur(24 * time.Hour), Wait: dur(24 * time.Hour),
		Mode: tenurev1.LockMode_LOCK_MODE_SHARED, MaxHolders: 1000, RequestId: make([]byte, 128),
	}
	l := a.take(r)
	_, err := b.RevokeLock(env.Ctx, &tenurev1.RevokeLockRequest{Name: text, Fence: l.Fence, Reason: text})
	require.NoError(t, err)
	holder := b.get(text).Holders[0]
	assert.Equal(t, text, holder.Owner)
	assert.Equal(t, r.Metadata, holder.Metadata)
}
