package batch

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

// fakeWire is a Batch stream whose client sends what the test puts in requests, and never reads.
type fakeWire struct {
	grpc.ServerStream
	ctx      context.Context
	requests chan *tenurev1.BatchRequest
}

func (w fakeWire) Context() context.Context { return w.ctx }

func (w fakeWire) Send(*tenurev1.BatchResponse) error {
	<-w.ctx.Done()
	return w.ctx.Err()
}

func (w fakeWire) Recv() (*tenurev1.BatchRequest, error) {
	select {
	case request := <-w.requests:
		return request, nil
	case <-w.ctx.Done():
		return nil, w.ctx.Err()
	}
}

type valueKey struct{}

func TestWhatEndsTheContextOfACall(t *testing.T) {
	const streamTimeout = time.Hour
	wait := func(fakeWire, func()) {}
	for name, c := range map[string]struct {
		timeout *durationpb.Duration
		end     func(wire fakeWire, hangUp func())
		want    error
		after   time.Duration
	}{
		"the client cancels it":  {nil, func(w fakeWire, _ func()) { w.requests <- &tenurev1.BatchRequest{Cancel: []int32{0}} }, context.Canceled, 0},
		"the stream ends":        {nil, func(_ fakeWire, hangUp func()) { hangUp() }, context.Canceled, 0},
		"its own deadline":       {durationpb.New(time.Minute), wait, context.DeadlineExceeded, time.Minute},
		"the stream's deadline":  {nil, wait, context.DeadlineExceeded, streamTimeout},
		"the earlier of the two": {durationpb.New(2 * streamTimeout), wait, context.DeadlineExceeded, streamTimeout},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				started := make(chan context.Context)
				s := New(nil)
				defer s.Close()
				s.routes["/block"] = route{handler: func(_ any, ctx context.Context, _ func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
					started <- ctx
					<-ctx.Done()
					return nil, status.Error(codes.Canceled, "ended")
				}}
				streamCtx, hangUp := context.WithTimeout(context.WithValue(t.Context(), valueKey{}, "value"), streamTimeout)
				defer hangUp()
				wire, begin := fakeWire{ctx: streamCtx, requests: make(chan *tenurev1.BatchRequest)}, time.Now()
				go func() { _ = s.Batch(wire) }()

				wire.requests <- &tenurev1.BatchRequest{Calls: []*tenurev1.BatchCall{{Method: "/block", Timeout: c.timeout}}}
				ctx := <-started
				require.NoError(t, ctx.Err())
				require.Equal(t, "value", ctx.Value(valueKey{}))

				c.end(wire, hangUp)
				<-ctx.Done()
				require.ErrorIs(t, ctx.Err(), c.want)
				require.ErrorIs(t, context.Cause(ctx), c.want)
				require.Equal(t, c.after, time.Since(begin))
			})
		})
	}
}
