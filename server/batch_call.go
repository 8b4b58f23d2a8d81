package server

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

// batchCall is one call of a stream, and is that call's context. Most calls end before anything waits on Done, so the
// standard context, with its timer and its channel, is made only then.
type batchCall struct {
	stream   *batch
	message  *tenurev1.BatchCall // dropped once read, since it keeps all the calls that it came with
	deadline time.Time           // zero for none
	answer   tenurev1.BatchAnswer

	mu        sync.Mutex
	cancelled bool
	watched   context.Context
	stop      context.CancelFunc
}

func (c *batchCall) run() {
	defer c.stream.running.Done()
	defer c.cancel()
	response, err := c.invoke()
	c.message = nil
	c.stream.answer(c, response, err)
}

// invoke makes the call, and returns its encoded response.
func (c *batchCall) invoke() ([]byte, error) {
	r, ok := c.stream.routes[c.message.GetMethod()]
	if !ok {
		return nil, status.Error(codes.Unimplemented, "this server has no such unary method")
	}
	if err := c.Err(); err != nil {
		return nil, status.FromContextError(err).Err()
	}
	var ctx context.Context = c
	if headers := c.message.GetHeaders(); len(headers) > 0 {
		ctx = withHeaders(ctx, headers)
	}
	response, err := r.handler(r.service, ctx, c.decode, c.stream.intercept)
	if err != nil {
		return nil, err
	}
	return proto.Marshal(response.(proto.Message))
}

func (c *batchCall) decode(request any) error {
	encoded := c.message.GetRequest()
	c.message = nil
	if proto.Unmarshal(encoded, request.(proto.Message)) != nil {
		return status.Error(codes.InvalidArgument, "request is not a valid message for its method")
	}
	return nil
}

func (c *batchCall) Deadline() (time.Time, bool) {
	if outer, ok := c.stream.ctx.Deadline(); ok && (c.deadline.IsZero() || outer.Before(c.deadline)) {
		return outer, true
	}
	return c.deadline, !c.deadline.IsZero()
}

func (c *batchCall) Done() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.watch().Done()
}

func (c *batchCall) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.cancelled && c.stream.ctx.Err() == nil && (c.deadline.IsZero() || time.Until(c.deadline) > 0) {
		return nil
	}
	return c.watch().Err()
}

// Value answers through the standard context if there is one, which lets a child attach to it without a goroutine.
func (c *batchCall) Value(key any) any {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.watched != nil {
		return c.watched.Value(key)
	}
	return c.stream.ctx.Value(key)
}

func (c *batchCall) cancel() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cancelled = true; c.watched != nil {
		c.stop()
	}
}

// watch gives the standard context. The caller holds mu.
func (c *batchCall) watch() context.Context {
	if c.watched != nil {
		return c.watched
	}
	if c.deadline.IsZero() {
		c.watched, c.stop = context.WithCancel(c.stream.ctx)
	} else {
		c.watched, c.stop = context.WithDeadline(c.stream.ctx, c.deadline)
	}
	if c.cancelled {
		c.stop()
	}
	return c.watched
}
