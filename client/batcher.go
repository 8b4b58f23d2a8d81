package client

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

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

const (
	// batchWindow is how long one stream takes new calls. gRPC balances by stream, and a retry pauses for longer than
	// this, so load and retries spread over the servers just as plain calls do.
	batchWindow = 10 * time.Millisecond
	// batchPause is how long calls go plainly after a server or a proxy has refused a stream.
	batchPause = 10 * time.Second

	// The limits of BatchService.
	maxBatchCalls   = 1024
	maxBatchRequest = 64 << 10
	maxBatchHeaders = 8 << 10
)

// errUnbatched says that a call has not run, and should be made plainly.
var errUnbatched = errors.New("not batched")

// batcher carries calls that come close together over a shared stream. It is the innermost interceptor, so that the
// user's own still see each call.
type batcher struct {
	stats   stats.Handler // may be nil
	running sync.WaitGroup

	mu       sync.Mutex // guards the batches too
	open     *batch
	lastCall time.Time
	resume   time.Time
	closed   bool
}

func (b *batcher) intercept(ctx context.Context, method string, request, reply any, channel *grpc.ClientConn,
	plain grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	if strings.HasPrefix(method, "/tenure.v1.") && !slices.ContainsFunc(options, needsOwnStream) && b.busy() {
		if err := b.observe(ctx, channel, method, request, reply); !errors.Is(err, errUnbatched) {
			return err
		}
	}
	return plain(ctx, method, request, reply, channel, options...)
}

func needsOwnStream(option grpc.CallOption) bool {
	switch option.(type) {
	case grpc.StaticMethodCallOption, grpc.MaxRecvMsgSizeCallOption:
		return false
	}
	return true
}

// busy reports whether a stream would pay. For one call in a window it costs more than a plain call.
func (b *batcher) busy() bool {
	now := time.Now()
	b.mu.Lock()
	defer b.mu.Unlock()
	busy := now.Sub(b.lastCall) < batchWindow && now.After(b.resume)
	b.lastCall = now
	return busy
}

func (b *batcher) invoke(ctx context.Context, channel *grpc.ClientConn, method string, request, reply any) error {
	encoded, err := proto.Marshal(request.(proto.Message))
	headers, size := headersOf(ctx)
	if err != nil || len(encoded) > maxBatchRequest || size > maxBatchHeaders {
		return errUnbatched
	}
	c := &batchCall{ctx: ctx, done: make(chan struct{}), number: unsent}
	c.message.Method, c.message.Request, c.message.Headers = method, encoded, headers
	carrier := b.enqueue(channel, c)
	if carrier == nil {
		return errUnbatched
	}
	return carrier.await(c, reply.(proto.Message))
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

func (b *batcher) enqueue(channel *grpc.ClientConn, c *batchCall) *batch {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return nil
	}
	// The age is checked here too, because on a busy machine the batch's timer can be late.
	if b.open != nil && (b.open.taken == maxBatchCalls || time.Since(b.open.began) > batchWindow) {
		b.open.retire()
	}
	if b.open == nil {
		b.open = b.startBatch(channel)
	}
	b.open.take(c)
	return b.open
}

// wait returns when every stream has ended. Close the channel first.
func (b *batcher) wait() {
	b.mu.Lock()
	b.closed = true
	b.mu.Unlock()
	b.running.Wait()
}
