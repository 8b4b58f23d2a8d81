package security_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/suite"
)

// eventRecords are a stream whose group has a claim and a dead letter, and a unique count.
type eventRecords struct {
	consumer             []byte
	claimID, deadID, day string
}

func makeEventsAndUniques(ctx context.Context, t *testing.T, stubs *suite.Stubs, payload []byte) eventRecords {
	t.Helper()
	events, r := pb.NewEventServiceClient(stubs.Conn), eventRecords{consumer: suite.RequestID()}
	require.NoError(t, suite.ErrorOf(events.SetEventGroup(ctx, &pb.SetEventGroupRequest{Name: "a", Group: "a", ClaimTtl: durationpb.New(time.Hour)})))
	for range 2 {
		require.NoError(t, suite.ErrorOf(events.PublishEvent(ctx, &pb.PublishEventRequest{Name: "a", Payload: payload})))
	}
	// A consumer that stayed would note in Redis that it waits, and so change the records by itself.
	consuming, hangUp := context.WithCancel(ctx)
	defer hangUp()
	stream, err := events.ConsumeEvents(consuming, &pb.ConsumeEventsRequest{Name: "a", Group: "a", MaxInFlight: 2, RequestId: r.consumer})
	require.NoError(t, err)
	first, err := stream.Recv()
	require.NoError(t, err)
	hangUp()
	require.Len(t, first.Deliveries, 2)
	r.claimID, r.deadID = first.Deliveries[0].ClaimId, first.Deliveries[1].Event.EventId
	require.NoError(t, suite.ErrorOf(events.FailEvent(ctx, &pb.FailEventRequest{Name: "a", Group: "a", ClaimId: first.Deliveries[1].ClaimId, Dead: true})))

	added, err := pb.NewUniqueServiceClient(stubs.Conn).AddUniques(ctx, &pb.AddUniquesRequest{Name: "a", Members: []string{"a"}})
	require.NoError(t, err)
	r.day = added.Day
	return r
}

// request has those that need more than a name and a payload.
func (r eventRecords) request(m rpc) proto.Message {
	names, days := []string{"a"}, []string{r.day}
	return map[string]proto.Message{
		"SetEventGroup":           &pb.SetEventGroupRequest{Name: "a", Group: "a"},
		"DeleteEventGroup":        &pb.DeleteEventGroupRequest{Name: "a", Group: "a"},
		"ConsumeEvents":           &pb.ConsumeEventsRequest{Name: "a", Group: "a", RequestId: r.consumer},
		"LeaveEventGroup":         &pb.LeaveEventGroupRequest{Name: "a", Group: "a", ConsumeRequestId: r.consumer},
		"ExtendEventClaim":        &pb.ExtendEventClaimRequest{Name: "a", Group: "a", ClaimId: r.claimID},
		"AcknowledgeEvent":        &pb.AcknowledgeEventRequest{Name: "a", Group: "a", ClaimId: r.claimID},
		"FailEvent":               &pb.FailEventRequest{Name: "a", Group: "a", ClaimId: r.claimID},
		"AcknowledgeMissedEvents": &pb.AcknowledgeMissedEventsRequest{Name: "a", Group: "a", MissedTotal: 1},
		"ListDeadEvents":          &pb.ListDeadEventsRequest{Name: "a", Group: "a"},
		"RequeueDeadEvent":        &pb.RequeueDeadEventRequest{Name: "a", Group: "a", EventId: r.deadID},
		"DeleteDeadEvent":         &pb.DeleteDeadEventRequest{Name: "a", Group: "a", EventId: r.deadID},
		"PurgeDeadEvents":         &pb.PurgeDeadEventsRequest{Name: "a", Group: "a"},
		"TrimEventStream":         &pb.TrimEventStreamRequest{Name: "a", Force: true},
		"AddUniques":              &pb.AddUniquesRequest{Name: "a", Members: []string{"b"}},
		"GetUniqueCount":          &pb.GetUniqueCountRequest{Names: names, Days: days},
		"DeleteUniques":           &pb.DeleteUniquesRequest{Names: names, Days: days},
	}[string(m.Name())]
}
