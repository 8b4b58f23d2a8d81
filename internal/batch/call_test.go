package batch

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/tenure-dev/tenure/internal/admission"
	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

// fakeWire is a Batch stream whose client sends what the test puts in requests, and never reads.
type fakeWire struct {
	Wire
	ctx      context.Context
	requests chan *tenurev1.BatchRequest
}

func (w fakeWire) Context() context.Context { return w.ctx }

func (w fakeWire) SendMsg(any) error {
	<-w.ctx.Done()
	return w.ctx.Err()
}

func (w fakeWire) RecvMsg(into any) error {
	select {
	case request := <-w.requests:
		proto.Merge(into.(proto.Message), request)
		return nil
	case <-w.ctx.Done():
		return w.ctx.Err()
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
				s := New(func(ctx context.Context, _ string, _ func(context.Context) admission.Exchange) error {
					started <- ctx
					<-ctx.Done()
					return ctx.Err()
				})
				defer s.Close()
				streamCtx, hangUp := context.WithTimeout(context.WithValue(t.Context(), valueKey{}, "value"), streamTimeout)
				defer hangUp()
				wire, begin := fakeWire{ctx: streamCtx, requests: make(chan *tenurev1.BatchRequest)}, time.Now()
				go func() { _ = s.Serve(wire) }()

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
