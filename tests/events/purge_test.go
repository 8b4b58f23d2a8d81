package events

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/suite"
)

type trimmed struct {
	count, length int64
	heldBy        string
}

func (c caller) trim(r *pb.TrimEventStreamRequest) trimmed {
	c.t.Helper()
	r.Name = name
	resp, err := c.TrimEventStream(c.ctx, r)
	require.NoError(c.t, err)
	return trimmed{resp.Trimmed, resp.Length, resp.HeldBy}
}

func trimStopsAtWhatAGroupStillNeedsUnlessItIsForced(t *testing.T, env *suite.Env) {
	a, b := callers(t, env)
	require.Equal(t, trimmed{}, a.trim(&pb.TrimEventStreamRequest{Force: true}))
	suite.RequireInvalid(t, suite.ErrorOf(a.TrimEventStream(env.Ctx, &pb.TrimEventStreamRequest{})), "name", "512")
	suite.RequireInvalid(t, suite.ErrorOf(a.TrimEventStream(env.Ctx, &pb.TrimEventStreamRequest{Name: name, Keep: -1})), "keep", "1")
	ids := a.publish(10, 0)
	require.Equal(t, trimmed{0, 10, ""}, a.trim(&pb.TrimEventStreamRequest{}), "without a group, nothing shows what has been read")
	a.setGroup(time.Hour, 0)
	require.Equal(t, trimmed{0, 10, group}, a.trim(&pb.TrimEventStreamRequest{}))

	c := a.consume(5)
	held := c.take(5)
	c.hangUp()
	for _, d := range held[:2] {
		require.NoError(t, a.acknowledge(d))
	}
	require.Equal(t, trimmed{1, 9, ""}, b.trim(&pb.TrimEventStreamRequest{Keep: 9}))
	require.Equal(t, trimmed{1, 8, group}, b.trim(&pb.TrimEventStreamRequest{}))
	require.Zero(t, b.depths().missed)

	forced := &pb.TrimEventStreamRequest{Force: true, RequestId: suite.RequestID()}
	require.Equal(t, trimmed{7, 1, ""}, b.trim(forced))
	require.Positive(t, b.depths().missed)
	later := a.publish(2, 0)
	require.Equal(t, trimmed{7, 1, ""}, a.trim(forced))
	left, _ := a.list(&pb.ListEventsRequest{})
	require.Equal(t, append(ids[9:], later...), left)
}

func purgeDropsDeadLettersAndARepeatSparesLaterOnes(t *testing.T, env *suite.Env) {
	a, b := callers(t, env)
	a.setGroup(time.Hour, 0)
	a.publish(4, 0)
	c := a.consume(4)
	held := c.take(4)
	for _, d := range held[:3] {
		a.fail(d, &pb.FailEventRequest{Dead: true})
	}
	purge := &pb.PurgeDeadEventsRequest{Name: name, Group: group, RequestId: suite.RequestID()}
	requirePurged := func() {
		resp, err := b.PurgeDeadEvents(env.Ctx, purge)
		require.NoError(t, err)
		require.EqualValues(t, 3, resp.Purged)
	}
	requirePurged()
	require.Equal(t, depths{pending: 1}, b.depths())
	a.fail(held[3], &pb.FailEventRequest{Dead: true})
	requirePurged()
	require.Len(t, b.deadLetters(), 1)
	require.Equal(t, depths{dead: 1}, b.depths())
}
