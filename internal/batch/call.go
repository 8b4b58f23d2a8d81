package batch

import (
	"cmp"
	"context"
	"strings"
	"time"

	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/tenure-dev/tenure/internal/admission"
	"github.com/tenure-dev/tenure/internal/auth"
	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/internal/validate"
	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

// The limits on one call, in bytes.
const (
	maxRequest = 64 << 10
	maxHeaders = 8 << 10
)

// smallMessage is set aside for each call until its answer is sent, so most calls need no further accounting.
const smallMessage = 1 << 10

// call is one unary call on a stream.
type call struct {
	stream  *stream
	ctx     context.Context
	cancel  context.CancelFunc
	message *tenurev1.BatchCall // dropped once it is decoded, so that a call that waits does not hold on to it
	caller  *store.Caller
	answer  tenurev1.BatchAnswer
	parcel  *admission.Parcel // nil for a small answer
}

// newCall gives a call a context that ends at its own deadline or the stream's, whichever is first.
//
// That context is not a child of the stream's, because every call would then lock the one parent twice, to enter and
// leave its map of children. The stream has a list of its calls already, and cancels them from that.
func (s *stream) newCall(message *tenurev1.BatchCall, received time.Time) *call {
	deadline, limited := s.ctx.Deadline()
	if timeout := message.GetTimeout(); timeout != nil {
		if own := received.Add(timeout.AsDuration()); !limited || own.Before(deadline) {
			deadline, limited = own, true
		}
	}
	c := &call{stream: s, message: message}
	if limited {
		c.ctx, c.cancel = context.WithDeadline(s.detached, deadline)
	} else {
		c.ctx, c.cancel = context.WithCancel(s.detached)
	}
	return c
}

func (c *call) run() {
	defer c.stream.running.Done()
	defer c.cancel()
	if err := c.invoke(); err != nil {
		c.answer.Status, _ = proto.Marshal(status.Convert(err).Proto()) // A status's text is valid UTF-8, so this cannot fail.
	}
	c.message = nil
	c.stream.finish(c)
}

func (c *call) invoke() error {
	// A call that was added after the stream cancelled its calls has a live context, so both are checked.
	if err := cmp.Or(c.ctx.Err(), c.stream.ctx.Err()); err != nil {
		return status.FromContextError(err).Err()
	}
	ctx := c.ctx
	if headers := c.message.GetHeaders(); len(headers) > 0 {
		ctx = withHeaders(ctx, headers)
	}
	return c.stream.service.invoke(ctx, c.message.GetMethod(), c.open)
}

func (c *call) open(admitted context.Context) admission.Exchange {
	c.caller = store.CallerOf(admitted)
	return c
}

// RecvMsg implements admission.Exchange.
func (c *call) RecvMsg(request any) error {
	encoded := c.message.GetRequest()
	c.message = nil
	if len(encoded) > smallMessage && !c.caller.Memory.Take(2*len(encoded)) {
		return store.ErrNoMemory
	}
	return admission.Decode(encoded, request.(proto.Message))
}

// SendMsg implements admission.Exchange.
func (c *call) SendMsg(response any) error {
	encoded, err := proto.Marshal(response.(proto.Message))
	if len(encoded) > smallMessage {
		if c.parcel = c.stream.wire.Keep(len(encoded)); c.parcel == nil {
			return admission.ErrUnread
		}
	}
	c.answer.Response = encoded
	return err
}

// withHeaders adds a call's own headers to the stream's. They may name a namespace, so the caller is identified again.
func withHeaders(ctx context.Context, headers []*tenurev1.BatchHeader) context.Context {
	md, _ := metadata.FromIncomingContext(ctx) // This is a copy, and every stream has metadata.
	for _, h := range headers {
		md.Append(strings.ToLower(h.GetKey()), string(h.GetValue()))
	}
	return metadata.NewIncomingContext(auth.WithoutCaller(ctx), md)
}

func checkSize(message *tenurev1.BatchCall) error {
	size := 0
	for _, h := range message.GetHeaders() {
		size += max(len(h.GetKey())+len(h.GetValue()), 1)
	}
	if size > maxHeaders {
		return validate.Invalid("headers", "must be at most %d bytes, not %d", maxHeaders, size)
	}
	return validate.Size("request", message.GetRequest(), maxRequest)
}
