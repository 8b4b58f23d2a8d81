package events

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"github.com/tenure-dev/tenure/client"
	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

func TestLostReplyHasOneEffectAndTheFirstAnswer(t *testing.T) {
	t.Parallel()
	s := suite.StartSingle(t, rig.RedisOptions{})
	s.OnEachHop(t, func(t *testing.T, hop suite.Hop) {
		a, b := callers(t, s.Env)
		id := suite.RequestID
		set, err := suite.LoseReply(t, hop, a.SetEventGroup, &pb.SetEventGroupRequest{Name: name, Group: group, ClaimTtl: hour, RequestId: id()})
		require.NoError(t, err)
		require.True(t, set.Created)
		publish := &pb.PublishEventRequest{Name: name, RequestId: id()}
		published, err := suite.LoseReply(t, hop, a.PublishEvent, publish)
		require.NoError(t, err)
		ids, _ := b.list(&pb.ListEventsRequest{})
		require.Equal(t, []string{published.EventId}, ids)
		publish.Payload = []byte("another")
		require.Equal(t, pb.ErrorReason_ERROR_REASON_REQUEST_ID_REUSED, suite.Reason(suite.ErrorOf(b.PublishEvent(s.Ctx, publish))))

		c := b.consume(1)
		failed, err := suite.LoseReply(t, hop, a.FailEvent, &pb.FailEventRequest{Name: name, Group: group, ClaimId: c.take(1)[0].ClaimId, Dead: true, RequestId: id()})
		require.NoError(t, err)
		require.True(t, failed.Dead)
		require.Equal(t, depths{dead: 1}, b.depths())
		c.leave()
		requeued, err := suite.LoseReply(t, hop, a.RequeueDeadEvent, &pb.RequeueDeadEventRequest{Name: name, Group: group, EventId: ids[0], RequestId: id()})
		require.NoError(t, err)
		require.True(t, requeued.Requeued)
		require.Equal(t, depths{pending: 1}, b.depths())
		b.bury(1)

		letter, err := suite.LoseReply(t, hop, a.DeleteDeadEvent, &pb.DeleteDeadEventRequest{Name: name, Group: group, EventId: ids[0], RequestId: id()})
		require.NoError(t, err)
		require.Equal(t, depths{}, b.depths())
		ofGroup, err := suite.LoseReply(t, hop, a.DeleteEventGroup, &pb.DeleteEventGroupRequest{Name: name, Group: group, RequestId: id()})
		require.NoError(t, err)
		ofStream, err := suite.LoseReply(t, hop, a.DeleteEventStream, &pb.DeleteEventStreamRequest{Name: name, RequestId: id()})
		require.NoError(t, err)
		require.Equal(t, []bool{true, true, true}, []bool{letter.Deleted, ofGroup.Deleted, ofStream.Deleted})

		b.add(name, day(0), "ada")
		days, err := suite.LoseReply(t, hop, a.DeleteUniques, &pb.DeleteUniquesRequest{Names: []string{name}, Days: []string{day(0)}, RequestId: id()})
		require.NoError(t, err)
		require.EqualValues(t, 1, days.Deleted)
		require.Empty(t, s.Keys("receipt", "event-left"))
	})
}

func TestLostReplyOfAConsumersCallOrAnAdd(t *testing.T) {
	t.Parallel()
	for hop, proxyOf := range map[string]func(*suite.Single) *rig.Proxy{
		"from the server": func(s *suite.Single) *rig.Proxy { return s.ToServer },
		"from Redis":      func(s *suite.Single) *rig.Proxy { return s.ToRedis },
	} {
		t.Run(hop, func(t *testing.T) {
			s := suite.StartSingle(t, rig.RedisOptions{})
			a, b := callers(t, s.Env)
			losing := func(call func() error) {
				t.Helper()
				trap := proxyOf(s).DropReply(name)
				rig.Eventually(t, "an answer", func() bool { return call() == nil })
				trap.Wait()
			}
			b.setGroup(time.Hour, 1)
			ids := b.publish(4, 3)

			request := &pb.ConsumeEventsRequest{Name: name, Group: group, MaxInFlight: 2, RequestId: suite.RequestID()}
			var first *pb.ConsumeEventsResponse
			losing(func() error {
				ctx, hangUp := context.WithCancel(s.Ctx)
				defer hangUp()
				stream, err := a.ConsumeEvents(ctx, request)
				if err == nil {
					first, err = stream.Recv()
				}
				return err
			})
			require.Equal(t, ids[1:3], idsOf(first.Deliveries))
			require.Equal(t, []int64{1, 1}, []int64{first.Deliveries[0].Attempt, first.Missed})
			require.Equal(t, depths{lag: 1, pending: 2, missed: 1}, b.depths())

			losing(func() error { return a.extend(first.Deliveries[0]) })
			losing(func() error { return a.acknowledge(first.Deliveries[0]) })
			losing(func() error {
				return suite.ErrorOf(a.AcknowledgeMissedEvents(s.Ctx, &pb.AcknowledgeMissedEventsRequest{Name: name, Group: group, MissedTotal: 1}))
			})
			losing(func() error {
				return suite.ErrorOf(a.LeaveEventGroup(s.Ctx, &pb.LeaveEventGroupRequest{Name: name, Group: group, ConsumeRequestId: request.RequestId}))
			})
			rest := b.consume(5).next()
			require.Equal(t, ids[2:], idsOf(rest.Deliveries))
			require.Equal(t, []int64{1, 0}, []int64{rest.Deliveries[0].Attempt, rest.Missed})

			losing(func() error {
				return suite.ErrorOf(a.AddUniques(s.Ctx, &pb.AddUniquesRequest{Name: name, Day: day(0), Members: []string{"ada"}}))
			})
			require.Equal(t, 1, b.count([]string{name}, day(0)))
		})
	}
}

func TestIdleConsumersUseNoRedisConnections(t *testing.T) {
	t.Parallel()
	const n = 300
	// There is room for far fewer scripts at once than there are consumers.
	s := suite.StartSingle(t, rig.RedisOptions{}, "--max-in-flight", "16")
	a, b := callers(t, s.Env)
	a.setGroup(time.Hour, 0)
	clients := func(field string) string { return s.Redis.Client.InfoMap(s.Ctx, "clients").Item("Clients", field) }

	var consumers []consumer
	for range n {
		c := a.consume(1)
		c.next()
		consumers = append(consumers, c)
	}
	// Each of the two servers has a pipeline, a subscription and a check of health, and this test has its own.
	var connected int
	_, err := fmt.Sscan(clients("connected_clients"), &connected)
	require.NoError(t, err)
	require.LessOrEqual(t, connected, 8)
	require.Equal(t, "0", clients("blocked_clients"))

	for i := range 10 {
		b.publish(1, 0)
		require.NoError(t, suite.ErrorOf(s.A.Locks.AcquireLock(s.Ctx, &pb.AcquireLockRequest{Name: fmt.Sprint(i)})))
	}
	b.publish(n-10, 0)
	for _, c := range consumers {
		c.take(1)
	}
}

func TestPublishHintsToAnIdleConsumerWhichCanDoWithout(t *testing.T) {
	t.Parallel()
	s := suite.StartSingle(t, rig.RedisOptions{})
	a, b := callers(t, s.Env)
	a.setGroup(time.Hour, 0)
	rig.Eventually(t, "both servers to subscribe", func() bool {
		return s.Redis.Client.PubSubNumSub(s.Ctx, "tenure:v1:wake").Val()["tenure:v1:wake"] == 2
	})
	s.ToRedis.DropMessages(true)
	c := a.consume(1)
	c.next()
	require.Equal(t, b.publish(1, 0), idsOf(c.take(1)))
	rig.Eventually(t, "the hint to be dropped", func() bool { return s.ToRedis.DroppedMessages() > 0 })
}

func TestBacklogIsWorkedOffWhileMemoryIsFull(t *testing.T) {
	t.Parallel()
	suite.OnEachBuild(t, func(t *testing.T, s *suite.Single) {
		a, _ := callers(t, s.Env)
		a.setGroup(time.Hour, 0)
		a.publish(3, 0)
		a.add(name, day(0), "ada")
		s.FillMemory()
		for _, err := range []error{
			suite.ErrorOf(a.PublishEvent(s.Ctx, &pb.PublishEventRequest{Name: name, MaxLength: 1})),
			suite.ErrorOf(a.SetEventGroup(s.Ctx, &pb.SetEventGroupRequest{Name: name, Group: "new"})),
			suite.ErrorOf(a.AddUniques(s.Ctx, &pb.AddUniquesRequest{Name: name, Day: day(0), Members: []string{"bob"}})),
		} {
			suite.RequireReason(t, err, codes.ResourceExhausted, pb.ErrorReason_ERROR_REASON_STORE_FULL)
		}

		a.setGroup(time.Hour, 0)
		c := a.consume(3)
		held := c.take(3)
		require.NoError(t, a.extend(held[0]))
		require.NoError(t, a.acknowledge(held[0]))
		require.True(t, a.fail(held[1], &pb.FailEventRequest{Dead: true}))
		c.leave()
		require.Equal(t, depths{pending: 2}, a.depths(), "the dead letter waits for room")
		require.Equal(t, 1, a.count([]string{name}, day(0)))

		require.NoError(t, suite.ErrorOf(a.DeleteEventGroup(s.Ctx, &pb.DeleteEventGroupRequest{Name: name, Group: group})))
		require.NoError(t, suite.ErrorOf(a.DeleteEventStream(s.Ctx, &pb.DeleteEventStreamRequest{Name: name})))
		require.NoError(t, suite.ErrorOf(a.DeleteUniques(s.Ctx, &pb.DeleteUniquesRequest{Names: []string{name}, Days: []string{day(0)}})))
		require.Empty(t, s.Keys("receipt", "event-left"))
	})
}

// streamKey is that of the test's one stream.
func streamKey(t *testing.T, s *suite.Single) string {
	keys := s.Keys("receipt", "event-left", "event-state", "event-dead")
	require.Len(t, keys, 1)
	return keys[0]
}

func TestRedisKeepsNoConsumerWithoutClaimsAndSeesNoSecret(t *testing.T) {
	t.Parallel()
	s := suite.StartSingle(t, rig.RedisOptions{})
	a, _ := callers(t, s.Env)
	consumers := func() []redis.XInfoConsumer {
		found, err := s.Redis.Client.XInfoConsumers(s.Ctx, streamKey(t, s), group).Result()
		require.NoError(t, err)
		return found
	}
	claim := a.abandon(3, 0)[0].ClaimId
	require.Len(t, consumers(), 1)
	require.NotContains(t, claim, consumers()[0].Name)

	ctx, stop := context.WithCancel(s.Ctx)
	wait := startConsumer(ctx, s.SDK(t, s.Addrs[1]), client.ConsumeEventsOptions{}, func(context.Context, client.Event) error { return nil })
	a.awaitDepths(depths{})
	require.Empty(t, consumers())
	stop()
	require.Error(t, wait())
}

func TestGroupHoldsTenThousandPendingEventsAtMost(t *testing.T) {
	t.Parallel()
	s := suite.StartSingle(t, rig.RedisOptions{})
	_, b := callers(t, s.Env)
	b.setGroup(time.Hour, 0)
	dead := b.publish(1, 0)[0]
	b.bury(1)
	sdk := s.SDK(t, s.Addrs[1])
	require.Equal(t, map[string]int{"OK": 50}, s.Together(50, func(int, *suite.Stubs) (err error) {
		for i := 0; i < 201 && err == nil; i++ {
			_, err = sdk.PublishEvent(s.Ctx, name, nil, client.PublishEventOptions{})
		}
		return err
	}))
	for range 40 {
		b.consume(250).take(250)
	}
	require.Empty(t, b.consume(1).next().Deliveries)
	require.Equal(t, depths{lag: 50, pending: 10_000, dead: 1}, b.depths())
	_, err := b.RequeueDeadEvent(s.Ctx, &pb.RequeueDeadEventRequest{Name: name, Group: group, EventId: dead})
	suite.RequireReason(t, err, codes.ResourceExhausted, pb.ErrorReason_ERROR_REASON_LIMIT_REACHED)

	b.publish(1, 1)
	require.EqualValues(t, 10_052-1000, b.stream().Length, "a lowered cap is reached in steps")
}
