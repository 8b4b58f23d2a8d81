// Package batch sends calls that come close together over one shared stream, which costs less than a gRPC call each.
package batch

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/stats"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/tenure-dev/tenure/client/internal/transport"
	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

const (
	// window is how long one stream takes new calls. gRPC picks a server for each stream, and a retry pauses for longer
	// than this, so load and retries spread over the servers just as unary calls do.
	window = 10 * time.Millisecond
	// pauseAfterRefusal is how long calls are not batched after a server or a proxy has refused a stream.
	pauseAfterRefusal = 10 * time.Second

	// The limits of BatchService.
	maxCalls   = 1024
	maxRequest = 64 << 10
	maxHeaders = 8 << 10
)

// errNotBatched says that a call has not run, and should be sent as a unary call.
var errNotBatched = errors.New("not batched")

// Batcher is a gRPC interceptor that batches the calls of one channel.
//
// It also limits the time of each attempt, batched or not. That is done here because all the calls of a stream can then
// share one timer.
type Batcher struct {
	AttemptTimeout time.Duration // on top of any wait that the request asks for
	Disabled       bool
	Stats          stats.Handler // may be nil

	running sync.WaitGroup

	mu       sync.Mutex // guards the streams too
	open     *stream    // the one that takes new calls, if any
	lastCall time.Time
	resumeAt time.Time // the end of the pause after a refusal
	closed   bool
}

// DialOptions install the batcher. They must come last, so that the user's own interceptors still see each call.
func (b *Batcher) DialOptions() []grpc.DialOption {
	options := []grpc.DialOption{grpc.WithChainUnaryInterceptor(b.intercept)}
	if b.Stats != nil {
		options = append(options, grpc.WithStatsHandler(hideStreams{b.Stats}))
	}
	return options
}

func (b *Batcher) intercept(ctx context.Context, method string, request, reply any, channel *grpc.ClientConn,
	unary grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	now := time.Now()
	deadline := now.Add(waitOf(request) + b.AttemptTimeout)
	if !b.Disabled && strings.HasPrefix(method, "/tenure.v1.") && !slices.ContainsFunc(options, preventsBatching) && b.busy(now) {
		c := newCall(ctx, method, deadline)
		err := b.observe(channel, c, request.(proto.Message), reply.(proto.Message))
		if c.recycle(); !errors.Is(err, errNotBatched) {
			return err
		}
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	return unary(ctx, method, request, reply, channel, options...)
}

// waitOf is how long a request lets the server block.
func waitOf(request any) time.Duration {
	if r, ok := request.(interface{ GetWait() *durationpb.Duration }); ok {
		return min(max(r.GetWait().AsDuration(), 0), transport.MaxWait)
	}
	return 0
}

// preventsBatching reports whether a call has an option that a shared stream cannot honour.
func preventsBatching(option grpc.CallOption) bool {
	switch option.(type) {
	case grpc.StaticMethodCallOption, grpc.MaxRecvMsgSizeCallOption:
		return false
	}
	return true
}

// busy notes a call, and reports whether it should be batched. A stream that carries only one call costs more than a
// unary call, so batching starts with the second call in a window.
func (b *Batcher) busy(now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	busy := now.Sub(b.lastCall) < window && now.After(b.resumeAt)
	b.lastCall = now
	return busy
}

func (b *Batcher) invoke(channel *grpc.ClientConn, c *call, request, reply proto.Message) error {
	encoded, err := proto.Marshal(request)
	headers, size := headersOf(c.ctx)
	if err != nil || len(encoded) > maxRequest || size > maxHeaders {
		return errNotBatched
	}
	c.request, c.headers = encoded, headers
	s := b.enqueue(channel, c)
	if s == nil {
		return errNotBatched
	}
	return c.await(s, reply)
}

func headersOf(ctx context.Context) (headers []*tenurev1.BatchHeader, size int) {
	md, _ := metadata.FromOutgoingContext(ctx)
	for key, values := range md {
		for _, value := range values {
			headers = append(headers, &tenurev1.BatchHeader{Key: key, Value: []byte(value)})
			size += len(key) + len(value)
		}
	}
	return headers, size
}

func (b *Batcher) enqueue(channel *grpc.ClientConn, c *call) *stream {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return nil
	}
	// The age is checked here too, because on a busy machine the stream's timer can be late.
	if b.open != nil && (b.open.taken == maxCalls || time.Since(b.open.began) > window) {
		b.open.retire()
	}
	if b.open == nil {
		b.open = b.startStream(channel)
	}
	b.open.take(c)
	return b.open
}

// Close refuses new streams, and returns when every stream has ended. Close the channel first.
func (b *Batcher) Close() {
	b.mu.Lock()
	b.closed = true
	b.mu.Unlock()
	b.running.Wait()
}
