package client

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

// batchCall is one call in a batch.
type batchCall struct {
	ctx      context.Context
	deadline time.Time // of the attempt; ctx may have an earlier one
	method   string
	request  []byte
	headers  []*tenurev1.BatchHeader
	number   int32
	over     bool // answered, failed or abandoned

	// One of these is set before done gets its token.
	answer *tenurev1.BatchAnswer
	err    error
	done   chan struct{}
}

var spareCalls = sync.Pool{New: func() any { return &batchCall{done: make(chan struct{}, 1)} }}

func newBatchCall(ctx context.Context, method string, deadline time.Time) *batchCall {
	c := spareCalls.Get().(*batchCall)
	c.ctx, c.deadline, c.method, c.number = ctx, deadline, method, unsent
	return c
}

// recycle keeps a call that was answered. Any other may still be in its batch's queue.
func (c *batchCall) recycle() {
	if c.answer != nil {
		*c = batchCall{done: c.done}
		spareCalls.Put(c)
	}
}

func (c *batchCall) await(t *batch, reply proto.Message) error {
	select {
	case <-c.done:
	case <-c.ctx.Done():
		t.mu.Lock()
		t.abandon(c, c.ctx.Err())
		t.mu.Unlock()
		<-c.done
	}
	if c.err != nil {
		return c.err
	}
	if encoded := c.answer.GetStatus(); len(encoded) > 0 {
		failure := status.New(codes.Unknown, "").Proto()
		if err := proto.Unmarshal(encoded, failure); err != nil {
			return err
		}
		return status.ErrorProto(failure)
	}
	return proto.Unmarshal(c.answer.GetResponse(), reply)
}

// batchEntry is the memory for one call of a message.
type batchEntry struct {
	call    tenurev1.BatchCall
	timeout durationpb.Duration
}

func (e *batchEntry) describe(c *batchCall, now time.Time) *tenurev1.BatchCall {
	timeout := c.deadline.Sub(now)
	if deadline, ok := c.ctx.Deadline(); ok {
		timeout = min(timeout, deadline.Sub(now))
	}
	e.timeout.Seconds, e.timeout.Nanos = int64(timeout/time.Second), int32(timeout%time.Second)
	e.call.Method, e.call.Request, e.call.Headers, e.call.Timeout = c.method, c.request, c.headers, &e.timeout
	return &e.call
}
