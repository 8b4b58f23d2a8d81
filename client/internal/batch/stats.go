package batch

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/stats"
	"google.golang.org/protobuf/proto"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

// observe shows a batched call to the stats handler, as gRPC does a unary one. That is where a tracer starts the call's
// span and adds its headers.
func (b *Batcher) observe(l *lane, channel *grpc.ClientConn, c *call, request, reply proto.Message) error {
	if b.stats == nil {
		return l.invoke(channel, c, request, reply)
	}
	if proto.Size(request) > maxRequest {
		return errNotBatched // Finding this out later would show the handler a failure, and then the unary call.
	}
	began := time.Now()
	c.ctx = b.stats.TagRPC(c.ctx, &stats.RPCTagInfo{FullMethodName: c.method, FailFast: true})
	b.stats.HandleRPC(c.ctx, &stats.Begin{Client: true, BeginTime: began, FailFast: true})
	err := l.invoke(channel, c, request, reply)
	b.stats.HandleRPC(c.ctx, &stats.End{Client: true, BeginTime: began, EndTime: time.Now(), Error: err})
	return err
}

// hideStreams hides the streams that carry batches from a stats handler.
type hideStreams struct{ stats.Handler }

type hiddenKey struct{}

func (h hideStreams) TagRPC(ctx context.Context, info *stats.RPCTagInfo) context.Context {
	if info.FullMethodName == tenurev1.BatchService_Batch_FullMethodName {
		return context.WithValue(ctx, hiddenKey{}, true)
	}
	return h.Handler.TagRPC(ctx, info)
}

func (h hideStreams) HandleRPC(ctx context.Context, event stats.RPCStats) {
	if ctx.Value(hiddenKey{}) == nil {
		h.Handler.HandleRPC(ctx, event)
	}
}
