package client

import (
	"context"
	"errors"
	"io"
	"runtime"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

const (
	unsent = -1
	// With one more call, a message of this size is still far below what a server accepts.
	maxBatchMessage = 1 << 20
)

// batch is one stream. It takes calls until it is retired, and lasts until each of them is over.
type batch struct {
	*batcher
	began  time.Time
	hangUp context.CancelFunc
	work   chan struct{} // tells the sender to look

	expiry      *time.Timer // calls expire
	expiresAt   time.Time   // zero while that is not set
	taken, live int
	queued      []*batchCall
	sent        []*batchCall // by number; nil once over
	cancels     []int32
	abandoned   bool
}

func (b *batcher) startBatch(channel *grpc.ClientConn) *batch {
	ctx, cancel := context.WithCancel(context.Background())
	t := &batch{batcher: b, began: time.Now(), hangUp: cancel, work: make(chan struct{}, 1)}
	timer := time.AfterFunc(batchWindow, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		t.retire()
	})
	t.expiry = time.AfterFunc(longestWait, t.expire)
	b.running.Go(func() {
		defer timer.Stop()
		defer t.expiry.Stop()
		defer cancel()
		t.fail(t.run(ctx, channel))
	})
	return t
}

func (t *batch) run(ctx context.Context, channel *grpc.ClientConn) error {
	stream, err := tenurev1.NewBatchServiceClient(channel).Batch(ctx, grpc.MaxCallRecvMsgSize(maxReply))
	if err != nil {
		return err
	}
	t.running.Go(func() { t.sendAll(ctx, stream) })
	for {
		response, err := stream.Recv()
		if err != nil {
			return err
		}
		t.deliver(response.GetAnswers())
	}
}

// sendAll sends whatever has gathered while it sent the last message, so that no call waits for company.
func (t *batch) sendAll(ctx context.Context, stream tenurev1.BatchService_BatchClient) {
	for {
		select {
		case <-t.work:
		case <-ctx.Done():
			return
		}
		runtime.Gosched() // Callers that are about to join go first.
		message, finished := t.next()
		if finished {
			_ = stream.CloseSend() // It never fails.
			return
		}
		if len(message.GetCalls())+len(message.GetCancel()) > 0 && stream.Send(message) != nil {
			return // Recv gives the cause.
		}
	}
}

func (t *batch) next() (message *tenurev1.BatchRequest, finished bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	message = &tenurev1.BatchRequest{Calls: make([]*tenurev1.BatchCall, 0, len(t.queued)), Cancel: t.cancels}
	t.cancels = nil
	// The entries are new each time, because a stats handler may read a message after it was sent.
	entries := make([]batchEntry, len(t.queued))
	now, taken := time.Now(), 0
	for size := 0; taken < len(t.queued) && size < maxBatchMessage; taken++ {
		c := t.queued[taken]
		if c.over {
			continue
		}
		c.number, t.sent = int32(len(t.sent)), append(t.sent, c)
		message.Calls = append(message.Calls, entries[taken].describe(c, now))
		size += len(c.request) + len(c.headers)*maxBatchHeaders
	}
	if t.queued = slices.Delete(t.queued, 0, taken); len(t.queued) > 0 {
		t.nudge()
	}
	return message, t.open != t && t.live == 0
}

func (t *batch) deliver(answers []*tenurev1.BatchAnswer) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, answer := range answers {
		if n := answer.GetCall(); n >= 0 && int(n) < len(t.sent) && t.sent[n] != nil {
			t.end(t.sent[n], answer, nil)
		}
	}
}

// fail ends the calls that the stream left without an answer.
func (t *batch) fail(cause error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.retire()
	code := status.Code(cause)
	if !errors.Is(cause, io.EOF) && code != codes.Unavailable && code != codes.Canceled {
		// Whatever refused the stream may allow the calls, or will tell each why not.
		t.resume = time.Now().Add(batchPause)
	}
	err := errUnbatched
	if code != codes.Unimplemented {
		err = status.Error(codes.Unavailable, status.Convert(cause).Message())
	}
	for _, c := range append(t.sent, t.queued...) {
		if c != nil && !c.over {
			t.end(c, nil, err)
		}
	}
}

// expire abandons the calls whose attempts have run out of time.
func (t *batch) expire() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.expiresAt = time.Time{}
	now := time.Now()
	for _, c := range slices.Concat(t.sent, t.queued) {
		switch {
		case c == nil || c.over:
		case c.deadline.After(now):
			t.expireBy(c.deadline)
		default:
			t.abandon(c, context.DeadlineExceeded)
		}
	}
}

// The callers of the methods below hold mu.

func (t *batch) expireBy(deadline time.Time) {
	if t.expiresAt.IsZero() || deadline.Before(t.expiresAt) {
		t.expiresAt = deadline
		t.expiry.Reset(time.Until(deadline))
	}
}

func (t *batch) abandon(c *batchCall, cause error) {
	if c.over {
		return
	}
	if t.abandoned = true; c.number != unsent {
		t.cancels = append(t.cancels, c.number)
		t.nudge()
	}
	t.end(c, nil, status.FromContextError(cause).Err())
}

func (t *batch) take(c *batchCall) {
	t.taken++
	t.live++
	t.queued = append(t.queued, c)
	t.expireBy(c.deadline)
	t.nudge()
}

func (t *batch) end(c *batchCall, answer *tenurev1.BatchAnswer, err error) {
	c.over, c.answer, c.err = true, answer, err
	if c.number != unsent {
		t.sent[c.number] = nil
	}
	c.done <- struct{}{}
	t.live--
	t.closeIfFinished()
}

func (t *batch) retire() {
	if t.open == t {
		t.open = nil
		t.closeIfFinished()
	}
}

func (t *batch) closeIfFinished() {
	switch {
	case t.open == t || t.live > 0:
	case t.abandoned:
		t.hangUp() // The server may be silent, so an orderly end could take for ever.
	default:
		t.nudge()
	}
}

func (t *batch) nudge() {
	select {
	case t.work <- struct{}{}:
	default:
	}
}
