package compat

import (
	"context"
	"fmt"
	"strconv"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
)

func init() { scenes["events"], scenes["uniques"] = events, uniques }

func events(f *fixture) func() {
	const name, group = "orders", "mailer"
	c := pb.NewEventServiceClient(f.conn)
	firstMessage := func(ctx context.Context, r *pb.ConsumeEventsRequest, _ ...grpc.CallOption) (*pb.ConsumeEventsResponse, error) {
		ctx, hangUp := context.WithCancel(ctx)
		defer hangUp()
		stream, err := c.ConsumeEvents(ctx, r)
		if err != nil {
			return nil, err
		}
		return stream.Recv()
	}
	repeated(f, c.PublishEvent, &pb.PublishEventRequest{Name: "deleted"})
	repeated(f, c.SetEventGroup, &pb.SetEventGroupRequest{Name: "deleted", Group: group})
	repeated(f, c.DeleteEventGroup, &pb.DeleteEventGroupRequest{Name: "deleted", Group: group})
	repeated(f, c.DeleteEventStream, &pb.DeleteEventStreamRequest{Name: "deleted"})

	repeated(f, c.SetEventGroup, &pb.SetEventGroupRequest{Name: name, Group: group, ClaimTtl: hour, MaxAttempts: 3})
	for range 7 {
		repeated(f, c.PublishEvent, &pb.PublishEventRequest{Name: name, Payload: data, MaxLength: 6})
	}
	consumer, left := &pb.ConsumeEventsRequest{Name: name, Group: group, MaxInFlight: 5}, []byte("a consumer that left")
	held := once(f, firstMessage, consumer).Deliveries
	repeated(f, c.AcknowledgeEvent, &pb.AcknowledgeEventRequest{Name: name, Group: group, ClaimId: held[0].ClaimId})
	for _, d := range held[1:4] {
		repeated(f, c.FailEvent, &pb.FailEventRequest{Name: name, Group: group, ClaimId: d.ClaimId, Reason: "bounced", Dead: true})
	}
	repeated(f, c.RequeueDeadEvent, &pb.RequeueDeadEventRequest{Name: name, Group: group, EventId: held[1].Event.EventId})
	repeated(f, c.DeleteDeadEvent, &pb.DeleteDeadEventRequest{Name: name, Group: group, EventId: held[2].Event.EventId})
	once(f, c.LeaveEventGroup, &pb.LeaveEventGroupRequest{Name: name, Group: group, ConsumeRequestId: left})
	key := f.keys("*:event-stream:" + name)[0]
	if f.writing {
		f.packStream(key, group)
	}

	return func() {
		f.unpackStream(key)
		g := call(f, c.GetEventStream, &pb.GetEventStreamRequest{Name: name}).Groups[0]
		require.Equal(f, []int64{3, 1, 2, 1, 1}, []int64{g.MaxAttempts, g.Lag, g.Pending, g.Dead, g.MissedTotal})
		letter := call(f, c.ListDeadEvents, &pb.ListDeadEventsRequest{Name: name, Group: group}).Events[0]
		require.Equal(f, []any{held[3].Event.EventId, data, "bounced"}, []any{letter.Event.EventId, letter.Event.Payload, letter.Reason})
		_, err := firstMessage(f.Context(), &pb.ConsumeEventsRequest{Name: name, Group: group, RequestId: left})
		require.ErrorContains(f, err, "has left")

		resumed := call(f, firstMessage, consumer)
		require.Len(f, resumed.Deliveries, 2)
		require.Equal(f, []any{held[4].ClaimId, data, int64(1)}, []any{resumed.Deliveries[0].ClaimId, resumed.Deliveries[1].Event.Payload, resumed.Missed})
		call(f, c.AcknowledgeEvent, &pb.AcknowledgeEventRequest{Name: name, Group: group, ClaimId: held[4].ClaimId})
		require.Regexp(f, "-8$", call(f, c.PublishEvent, &pb.PublishEventRequest{Name: name}).EventId)
		require.EqualValues(f, 6, call(f, c.GetEventStream, &pb.GetEventStreamRequest{Name: name}).Length)
	}
}

// packStream replaces a stream that has one group with a list of the commands that rebuild it, which a fixture can hold.
func (f *fixture) packStream(key, group string) {
	ctx, c := f.Context(), f.redis.Client
	var commands [][]string
	for _, entry := range result(f, c.XRange(ctx, key, "-", "+")) {
		commands = append(commands, append([]string{"XADD", key, entry.ID}, pairs(entry.Values)...))
	}
	commands = append(commands, []string{"XGROUP", "CREATE", key, group, result(f, c.XInfoGroups(ctx, key))[0].LastDeliveredID})
	for _, p := range result(f, c.XPendingExt(ctx, &redis.XPendingExtArgs{Stream: key, Group: group, Start: "-", End: "+", Count: 100})) {
		commands = append(commands, []string{"XCLAIM", key, group, p.Consumer, "0", p.ID, "RETRYCOUNT", fmt.Sprint(p.RetryCount), "FORCE", "JUSTID"})
	}
	f.do("DEL", key)
	for _, command := range commands {
		f.do("RPUSH", key, fmt.Sprintf("%q", command))
	}
}

func (f *fixture) unpackStream(key string) {
	commands := result(f, f.redis.Client.LRange(f.Context(), key, 0, -1))
	f.do("DEL", key)
	for _, command := range commands {
		var args []any
		for rest := command[1:]; rest != ""; {
			quoted, err := strconv.QuotedPrefix(rest)
			require.NoError(f, err)
			arg, _ := strconv.Unquote(quoted) // QuotedPrefix has checked it.
			args, rest = append(args, arg), rest[len(quoted)+1:]
		}
		f.do(args...)
	}
}

func uniques(f *fixture) func() {
	const day = "2100-01-01"
	c := pb.NewUniqueServiceClient(f.conn)
	for _, name := range []string{"kept", "deleted"} {
		once(f, c.AddUniques, &pb.AddUniquesRequest{Name: name, Members: []string{"ann", "bob"}})
	}
	repeated(f, c.DeleteUniques, &pb.DeleteUniquesRequest{Names: []string{"deleted"}, Days: []string{day}})

	return func() {
		call(f, c.AddUniques, &pb.AddUniquesRequest{Name: "kept", Members: []string{"bob", "cat"}})
		require.EqualValues(f, 3, call(f, c.GetUniqueCount, &pb.GetUniqueCountRequest{Names: []string{"kept"}, Days: []string{day}}).Count)
	}
}
