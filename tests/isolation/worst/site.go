package worst

import (
	"context"
	"crypto/rand"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	statuspb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/rig"
)

// Site is a new namespace in which a case is prepared. A step that fails ends the test.
type Site struct {
	// Namespace is the site's own.
	Namespace string
	// Most, if set, limits the members of each collection, for a test that has no time to fill them.
	Most int

	t    testing.TB
	ctx  context.Context
	conn *grpc.ClientConn
}

// NewSite makes a site on a server. What it keeps open there ends with ctx.
func NewSite(ctx context.Context, t testing.TB, conn *grpc.ClientConn) *Site {
	s := &Site{Namespace: "flood-" + rand.Text()[:8], t: t, conn: conn}
	s.ctx = s.Enter(ctx)
	return s
}

// Enter makes a context's calls name the site's namespace.
func (s *Site) Enter(ctx context.Context) context.Context {
	return metadata.AppendToOutgoingContext(ctx, "tenure-namespace", s.Namespace)
}

// upTo is how many members a collection gets whose full size is count.
func (s *Site) upTo(count int) int {
	if s.Most > 0 {
		return min(count, s.Most)
	}
	return count
}

// response is a pointer to the message R.
type response[R any] interface {
	*R
	proto.Message
}

// Ask makes one call, and returns its response.
func Ask[R any, P response[R]](s *Site, request proto.Message) *R {
	s.t.Helper()
	return AskEach[R, P](s, 1, always(request))[0]
}

// AskEach makes calls of one method, in no order, and returns their responses by number.
func AskEach[R any, P response[R]](s *Site, count int, requests Requests) []*R {
	s.t.Helper()
	replies := s.Do(count, requests)
	return list(count, func(i int) *R {
		response := new(R)
		require.NoError(s.t, proto.Unmarshal(replies[i], P(response)))
		return response
	})
}

// Do makes calls of one method, in no order, and returns their encoded responses by number. Small calls travel in
// batches, since one RPC for each would take many times as long.
func (s *Site) Do(count int, requests Requests) [][]byte {
	s.t.Helper()
	const batchCalls, batchBytes, largestBatched = 500, mib, 64 * kib
	if count == 0 {
		return nil
	}
	path, replies := PathOf(requests(0)), make([][]byte, count)
	senders, ctx := errgroup.WithContext(s.ctx)
	senders.SetLimit(2)
	for next := 0; next < count && ctx.Err() == nil; {
		var calls []*pb.BatchCall
		first, size, batched := next, 0, count > 1
		for ; next < count && len(calls) < batchCalls && size < batchBytes; next++ {
			data := encode(requests(next))
			calls, size = append(calls, &pb.BatchCall{Method: path, Request: data}), size+len(data)
			batched = batched && len(data) <= largestBatched
		}
		senders.Go(func() error { return s.send(ctx, calls, batched, replies[first:]) })
	}
	require.NoError(s.t, senders.Wait(), "preparing with %s", path)
	return replies
}

// send makes each call until it is not refused, since the fault suite's servers may refuse any.
func (s *Site) send(ctx context.Context, calls []*pb.BatchCall, batched bool, replies [][]byte) error {
	answered := make([]bool, len(calls))
	if batched {
		// A call that fails here is made again below, which reports the error.
		_ = Batch(ctx, s.conn, &pb.BatchRequest{Calls: calls}, func(call int, reply []byte, err error) {
			replies[call], answered[call] = reply, err == nil
		})
	}
	for i, call := range calls {
		for deadline := time.Now().Add(rig.Patience); !answered[i]; {
			err := s.conn.Invoke(ctx, call.Method, call.Request, &replies[i], Encoded)
			if answered[i] = err == nil; err != nil {
				if !Refused(err) || time.Now().After(deadline) {
					return fmt.Errorf("a call of %d bytes: %w", len(call.Request), err)
				}
				pause(ctx)
			}
		}
	}
	return nil
}

// Batch sends one message of calls, and reports each answer.
func Batch(ctx context.Context, conn *grpc.ClientConn, batch *pb.BatchRequest, answer func(call int, reply []byte, err error)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := pb.NewBatchServiceClient(conn).Batch(ctx)
	if err != nil {
		return err
	}
	_ = stream.Send(batch) // Recv gives the cause of any failure.
	for left := len(batch.Calls); left > 0; {
		message, err := stream.Recv()
		if err != nil {
			return err
		}
		for _, a := range message.Answers {
			var outcome statuspb.Status
			if err := proto.Unmarshal(a.Status, &outcome); err != nil {
				return err
			}
			answer(int(a.Call), a.Response, status.ErrorProto(&outcome))
			left--
		}
	}
	return nil
}

// BatchOf makes a batch of calls.
func BatchOf(count int, requests Requests) *pb.BatchRequest {
	path := PathOf(requests(0))
	return &pb.BatchRequest{Calls: list(count, func(i int) *pb.BatchCall {
		return &pb.BatchCall{Method: path, Request: encode(requests(i))}
	})}
}
