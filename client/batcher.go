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
	"google.golang.org/protobuf/types/known/durationpb"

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
// user's own still see each call. It also limits each attempt's time, because a batch needs only one timer for that.
type batcher struct {
	attemptTimeout time.Duration
	disabled       bool
	stats          stats.Handler // may be nil
	running        sync.WaitGroup

	mu       sync.Mutex // guards the batches too
	open     *batch
	lastCall time.Time
	resume   time.Time
	closed   bool
}

func (b *batcher) intercept(ctx context.Context, method string, request, reply any, channel *grpc.ClientConn,
	plain grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	now := time.Now()
	deadline := now.Add(waitOf(request) + b.attemptTimeout)
	if !b.disabled && strings.HasPrefix(method, "/tenure.v1.") && !slices.ContainsFunc(options, needsOwnStream) && b.busy(now) {
		c := newBatchCall(ctx, method, deadline)
		err := b.observe(channel, c, request.(proto.Message), reply.(proto.Message))
		if c.recycle(); !errors.Is(err, errUnbatched) {
			return err
		}
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	return plain(ctx, method, request, reply, channel, options...)
}

// waitOf is how long a request lets the server block.
func waitOf(request any) time.Duration {
	if r, ok := request.(interface{ GetWait() *durationpb.Duration }); ok {
		return min(max(r.GetWait().AsDuration(), 0), longestWait)
	}
	return 0
}

func needsOwnStream(option grpc.CallOption) bool {
	switch option.(type) {
	case grpc.StaticMethodCallOption, grpc.MaxRecvMsgSizeCallOption:
		return false
	}
	return true
}

// busy reports whether a stream would pay. For one call in a window it costs more than a plain call.
func (b *batcher) busy(now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	busy := now.Sub(b.lastCall) < batchWindow && now.After(b.resume)
	b.lastCall = now
	return busy
}

func (b *batcher) invoke(channel *grpc.ClientConn, c *batchCall, request, reply proto.Message) error {
	encoded, err := proto.Marshal(request)
	headers, size := headersOf(c.ctx)
	if err != nil || len(encoded) > maxBatchRequest || size > maxBatchHeaders {
		return errUnbatched
	}
	c.request, c.headers = encoded, headers
	carrier := b.enqueue(channel, c)
	if carrier == nil {
		return errUnbatched
	}
	return c.await(carrier, reply)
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
