package events

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/suite"
)

func replayGivesEventsInOrderFromAnID(t *testing.T, env *suite.Env) {
	a, b := callers(t, env)
	none, _ := b.list(&pb.ListEventsRequest{})
	require.Empty(t, none)
	ids := a.publish(40, 0)

	first, page := b.list(&pb.ListEventsRequest{FromId: ids[3], PageSize: 20})
	require.Equal(t, ids[3:23], first)
	require.Equal(t, "3", string(page.Events[0].Payload))
	require.WithinDuration(t, time.Now(), page.Events[0].PublishedAt.AsTime(), time.Minute)
	rest, page := a.list(&pb.ListEventsRequest{FromId: ids[3], PageSize: 17, PageToken: page.NextPageToken})
	require.Equal(t, ids[23:], rest)
	require.Empty(t, page.NextPageToken)
	require.Zero(t, page.Missed)
}

func capTrimsTheOldest(t *testing.T, env *suite.Env) {
	a, b := callers(t, env)
	ids := append(a.publish(1, 3), a.publish(9, 0)...)
	s := b.stream()
	require.Equal(t, []any{int64(3), ids[7], ids[9]}, []any{s.Length, s.FirstId, s.LastId})

	left, page := b.list(&pb.ListEventsRequest{FromId: ids[2]})
	require.Equal(t, ids[7:], left)
	require.EqualValues(t, 5, page.Missed)
}

func largeEventsComeInSmallerPages(t *testing.T, env *suite.Env) {
	a, b := callers(t, env)
	const n = 40
	payload := bytes.Repeat([]byte("\x00 \xff\n"), 16<<10)
	for range n {
		require.NoError(t, suite.ErrorOf(a.PublishEvent(env.Ctx, &pb.PublishEventRequest{Name: name, Payload: payload})))
	}
	ids, page := b.list(&pb.ListEventsRequest{})
	require.Len(t, ids, 32)
	require.NotEmpty(t, page.NextPageToken)

	a.setGroup(time.Hour, 0)
	a.bury(n)
	letters := b.deadLetters()
	require.Len(t, letters, 32)
	require.Equal(t, payload, letters[31].Event.Payload)
}

func groupStartsWhereItIsTold(t *testing.T, env *suite.Env) {
	a, b := callers(t, env)
	ids := a.publish(6, 4)
	starts := []struct {
		request *pb.SetEventGroupRequest
		first   int
		missed  int64
	}{
		{&pb.SetEventGroupRequest{}, 2, 0},
		{&pb.SetEventGroupRequest{FromId: ids[4]}, 4, 0},
		{&pb.SetEventGroupRequest{FromId: ids[0]}, 2, 2},
		{&pb.SetEventGroupRequest{OnlyNew: true}, 6, 0},
	}
	for i, start := range starts {
		start.request.Name, start.request.Group = name, fmt.Sprint(i)
		resp, err := a.SetEventGroup(env.Ctx, start.request)
		require.NoError(t, err)
		require.True(t, resp.Created)
	}
	ids = append(ids, a.publish(1, 100)...)
	for i, start := range starts {
		resp, err := a.SetEventGroup(env.Ctx, &pb.SetEventGroupRequest{Name: name, Group: fmt.Sprint(i), OnlyNew: true, MaxAttempts: 7})
		require.NoError(t, err)
		require.False(t, resp.Created)
		g := b.stream().Groups[i]
		require.Equal(t, []int64{7, int64(7 - start.first)}, []int64{g.MaxAttempts, g.Lag}, "it takes the settings and keeps its position")

		message := b.open(&pb.ConsumeEventsRequest{Name: name, Group: g.Group, MaxInFlight: 10}).next()
		require.Equal(t, ids[start.first:], idsOf(message.Deliveries))
		require.Equal(t, start.missed, message.Missed)
	}
}

func deletingLeavesNothingBehind(t *testing.T, env *suite.Env) {
	a, b := callers(t, env)
	a.setGroup(time.Hour, 0)
	a.publish(1, 0)
	a.bury(1)
	a.publish(1, 0)
	c := b.consume(2)
	held := c.take(1)[0]

	_, err := a.DeleteEventStream(env.Ctx, &pb.DeleteEventStreamRequest{Name: name})
	suite.RequireReason(t, err, codes.FailedPrecondition, pb.ErrorReason_ERROR_REASON_EVENT_STREAM_IN_USE)
	for _, existed := range []bool{true, false} {
		resp, err := a.DeleteEventGroup(env.Ctx, &pb.DeleteEventGroupRequest{Name: name, Group: group})
		require.NoError(t, err)
		require.Equal(t, existed, resp.Deleted)
	}
	requireNoGroup(t, c.end())
	requireNoGroup(t, b.acknowledge(held))
	for _, existed := range []bool{true, false} {
		resp, err := a.DeleteEventStream(env.Ctx, &pb.DeleteEventStreamRequest{Name: name})
		require.NoError(t, err)
		require.Equal(t, existed, resp.Deleted)
	}
	a.setGroup(time.Hour, 0)
	require.Equal(t, depths{}, b.depths())
	require.Empty(t, b.deadLetters())
}

func groupsAreLimited(t *testing.T, env *suite.Env) {
	outcomes := env.Together(101, func(i int, via *suite.Stubs) error {
		return suite.ErrorOf(pb.NewEventServiceClient(via.Conn).SetEventGroup(env.Ctx, &pb.SetEventGroupRequest{Name: name, Group: fmt.Sprint(i)}))
	})
	require.Equal(t, map[string]int{"OK": 100, "LIMIT_REACHED": 1}, outcomes)
}
