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

// Batcher is a gRPC interceptor that batches the calls of one channel. A batch has the calls of only one lane.
//
// It also limits the time of each attempt, batched or not. That is done here because all the calls of a stream can then
// share one timer.
type Batcher struct {
	AttemptTimeout time.Duration // on top of any wait that the request asks for
	disabled       bool
	stats          stats.Handler

	general, lease lane
	large          largeRequests
}

// New returns a Batcher. If it is disabled, it applies only its limits. The stats handler may be nil.
func New(attemptTimeout time.Duration, disabled bool, handler stats.Handler) *Batcher {
	return &Batcher{
		AttemptTimeout: attemptTimeout, disabled: disabled, stats: handler,
		general: lane{ctx: context.Background()},
		lease:   lane{ctx: transport.WithLeaseLane(metadata.AppendToOutgoingContext(context.Background(), "tenure-lane", "lease"))},
		large:   newLargeRequests(),
	}
}

// lane gathers the batches of one lane. The two lanes share no lock, so a flood of other calls cannot keep a renewal from
// its stream.
type lane struct {
	ctx     context.Context // of its streams, which it sends down the right connection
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
	if b.stats != nil {
		options = append(options, grpc.WithStatsHandler(hideStreams{b.stats}))
	}
	return options
}

func (b *Batcher) intercept(ctx context.Context, method string, request, reply any, channel *grpc.ClientConn,
	unary grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	l := &b.general
	if transport.InLeaseLane(method) {
		l = &b.lease
		if size := proto.Size(request.(proto.Message)); size > largeRequest {
			leave, err := b.large.admit(ctx, size, b.AttemptTimeout)
			if err != nil {
				return err
			}
			defer leave()
		}
	}
	now := time.Now()
	deadline := now.Add(waitOf(request) + b.AttemptTimeout)
	if !b.disabled && strings.HasPrefix(method, "/tenure.v1.") && !slices.ContainsFunc(options, preventsBatching) && l.busy(now) {
		c := newCall(ctx, method, deadline)
		err := b.observe(l, channel, c, request.(proto.Message), reply.(proto.Message))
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
func (l *lane) busy(now time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	busy := now.Sub(l.lastCall) < window && now.After(l.resumeAt)
	l.lastCall = now
	return busy
}

func (l *lane) invoke(channel *grpc.ClientConn, c *call, request, reply proto.Message) error {
	encoded, err := proto.Marshal(request)
	headers, size := headersOf(c.ctx)
	if err != nil || len(encoded) > maxRequest || size > maxHeaders {
		return errNotBatched
	}
	c.request, c.headers = encoded, headers
	s := l.enqueue(channel, c)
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

func (l *lane) enqueue(channel *grpc.ClientConn, c *call) *stream {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return nil
	}
	// The age is checked here too, because on a busy machine the stream's timer can be late.
	if l.open != nil && (l.open.taken == maxCalls || time.Since(l.open.began) > window) {
		l.open.retire()
	}
	if l.open == nil {
		l.open = l.startStream(channel)
	}
	l.open.take(c)
	return l.open
}

// Close refuses new streams, and returns when every stream has ended. Close the channel first.
func (b *Batcher) Close() {
	for _, l := range []*lane{&b.general, &b.lease} {
		l.mu.Lock()
		l.closed = true
		l.mu.Unlock()
		l.running.Wait()
	}
}
