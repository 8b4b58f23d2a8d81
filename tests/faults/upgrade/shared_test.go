package upgrade

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

// The two releases choose slots and tidy the record in different ways, and each must be able to go on from the other.
func TestBothReleasesWorkOnOneCrowdedLock(t *testing.T) {
	redis, ctx, hour := rig.StartRedis(t, rig.RedisOptions{}), t.Context(), durationpb.New(time.Hour)
	var both []pb.LockServiceClient
	for _, binary := range []string{rig.BuildCommit(t, lastRelease, "./cmd/tenure"), rig.Build(t, "./cmd/tenure")} {
		args := []string{"--redis", redis.URL(), "--redis-timeout", rig.Patience.String()}
		both = append(both, suite.Dial(t, rig.StartServerWith(t, rig.ServerOptions{Binary: binary, Args: args}).Addr, "").Locks)
	}
	type holder struct {
		*pb.Lease
		metadata []byte
	}
	var holders []holder
	random := rand.New(rand.NewPCG(1, 2))
	either := func() pb.LockServiceClient { return both[random.IntN(2)] }
	for step := range 1600 {
		// The releases take long turns at granting, so that each gets to its own way of tidying up.
		id := suite.RequestID()
		request := &pb.AcquireLockRequest{
			Name: "a", Ttl: hour, Mode: pb.LockMode_LOCK_MODE_SHARED, RequestId: id, Metadata: bytes.Repeat(id, 256)[:random.IntN(4097)],
		}
		granted, err := both[min(step/130%5, 1)].AcquireLock(ctx, request)
		require.NoError(t, err)
		repeat, err := either().AcquireLock(ctx, request)
		require.NoError(t, err)
		require.Equal(t, granted.GetLease().GetFence(), repeat.GetLease().GetFence())
		holders = append(holders, holder{granted.GetLease(), request.GetMetadata()})

		_, err = either().RenewLock(ctx, &pb.RenewLockRequest{Name: "a", LeaseId: holders[random.IntN(len(holders))].GetLeaseId(), Ttl: hour})
		require.NoError(t, err)
		for limit := []int{200, 10}[step/1400]; len(holders) > limit; {
			i := random.IntN(len(holders))
			released, err := either().ReleaseLock(ctx, &pb.ReleaseLockRequest{Name: "a", LeaseId: holders[i].GetLeaseId()})
			require.NoError(t, err)
			require.True(t, released.GetReleased())
			holders = slices.Delete(holders, i, i+1)
		}
		if step%50 != 0 {
			continue
		}
		for _, locks := range both {
			state, err := locks.GetLock(ctx, &pb.GetLockRequest{Name: "a"})
			require.NoError(t, err)
			require.True(t, slices.EqualFunc(holders, state.GetHolders(), func(want holder, got *pb.LockHolder) bool {
				return want.GetFence() == got.GetFence() && bytes.Equal(want.metadata, got.GetMetadata())
			}), "the holders at step %d", step)
		}
	}
}
