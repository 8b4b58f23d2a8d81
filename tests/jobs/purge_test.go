package jobs

import (
	"testing"

	"github.com/stretchr/testify/require"

	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/suite"
)

func purgesRemoveWhatWasThereAndARepeatSparesTheRest(t *testing.T, env *suite.Env) {
	a, b := callers(t, env)
	id := suite.RequestID()
	purgeDead := func() int64 {
		resp, err := b.PurgeDeadJobs(env.Ctx, &pb.PurgeDeadJobsRequest{Name: name, RequestId: id})
		require.NoError(t, err)
		return resp.Purged
	}
	purge := func() int64 {
		resp, err := b.PurgeJobQueue(env.Ctx, &pb.PurgeJobQueueRequest{Name: name, RequestId: id})
		require.NoError(t, err)
		return resp.Purged
	}
	for range 20 {
		a.fail(a.hold(&schedule{}), &failure{Dead: true})
	}
	dying, held := a.hold(&schedule{MaxAttempts: 1}), a.hold(&schedule{})
	a.schedule(&schedule{JobId: "due"})
	a.schedule(&schedule{Delay: hour})

	require.EqualValues(t, 20, purgeDead())
	require.Equal(t, depth{1, 1, 2, 0}, a.depth())
	require.True(t, a.fail(dying, &failure{}))
	require.EqualValues(t, 20, purgeDead())
	require.Equal(t, depth{1, 1, 1, 1}, a.depth())

	require.EqualValues(t, 4, purge())
	require.Zero(t, a.depth())
	a.requireLost(held)
	require.False(t, a.schedule(&schedule{JobId: "due"}).Duplicate)
	require.EqualValues(t, 4, purge())
	require.Equal(t, depth{0, 1, 0, 0}, a.depth())
}
