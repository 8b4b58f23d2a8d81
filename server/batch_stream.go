package server

import (
	"context"
	"errors"
	"io"
	"runtime"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/tenure-dev/tenure/internal/validate"
	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

const (
	maxBatchMessage = 1 << 20
	// maxUnsent bounds the responses that wait for a client which does not read.
	maxUnsent = 64 << 20
)

var errUnread = status.Error(codes.Unavailable, "the response was dropped, because too many on this stream are unread")

// batch is one stream. Each call has a goroutine, so a slow one holds up no other.
type batch struct {
	*batchService
	ctx      context.Context
	running  sync.WaitGroup
	answered chan struct{} // tells the sender to look

	mu      sync.Mutex
	calls   []*batchCall // by number; nil once answered
	answers []*tenurev1.BatchAnswer
	unsent  int   // bytes in answers
	owed    int   // calls whose answers have not been taken for sending
	ended   error // why no more calls will start; io.EOF if the client has sent them all
}

func (t *batch) receive(stream tenurev1.BatchService_BatchServer) {
	for {
		message, err := stream.Recv()
		if err == nil {
			err = t.start(message)
		}
		if err != nil {
			t.end(err)
			return
		}
	}
}

func (t *batch) start(message *tenurev1.BatchRequest) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ended != nil {
		return t.ended
	}
	if len(t.calls)+len(message.GetCalls()) > maxBatchCalls {
		return validate.Invalid("calls", "must be at most %d on one stream", maxBatchCalls)
	}
	for _, call := range message.GetCalls() {
		if err := checkBatchCall(call); err != nil {
			return err
		}
	}
	now := time.Now()
	t.owed += len(message.GetCalls())
	t.running.Add(len(message.GetCalls()))
	for _, call := range message.GetCalls() {
		c := &batchCall{stream: t, message: call}
		if call.GetTimeout() != nil {
			c.deadline = now.Add(call.GetTimeout().AsDuration())
		}
		c.answer.Call, t.calls = int32(len(t.calls)), append(t.calls, c)
		t.workers.run(c)
	}
	for _, number := range message.GetCancel() {
		if number >= 0 && int(number) < len(t.calls) && t.calls[number] != nil {
			t.calls[number].cancel()
		}
	}
	return nil
}

func (t *batch) answer(c *batchCall, response []byte, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.unsent+len(response) > maxUnsent {
		response, err = nil, errUnread
	}
	a := &c.answer
	if a.Response = response; err != nil {
		a.Status, _ = proto.Marshal(status.Convert(err).Proto()) // Its text is UTF-8, so it encodes.
	}
	t.answers, t.unsent, t.calls[a.GetCall()] = append(t.answers, a), t.unsent+len(response), nil
	t.nudge()
}

// send sends whatever has gathered while it sent the last message, until the stream is over.
func (t *batch) send(stream tenurev1.BatchService_BatchServer) error {
	for {
		select {
		case <-t.answered:
		case <-t.ctx.Done():
			return t.ctx.Err()
		}
		runtime.Gosched() // Calls that are about to answer go first.
		answers, ended := t.next()
		if len(answers) > 0 {
			if err := stream.Send(&tenurev1.BatchResponse{Answers: answers}); err != nil {
				return err
			}
		}
		if errors.Is(ended, io.EOF) {
			return nil
		}
		if ended != nil {
			return ended
		}
	}
}

// next takes the answers for one message, and says why the stream should end after it, if it should.
func (t *batch) next() (answers []*tenurev1.BatchAnswer, ended error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	count, size := 0, 0
	for ; count < len(t.answers) && (count == 0 || size+len(t.answers[count].GetResponse()) <= maxBatchMessage); count++ {
		size += len(t.answers[count].GetResponse())
	}
	// The message gets a list of its own, so that the responses in it are freed once it is sent.
	answers, t.answers = t.answers[:count], append([]*tenurev1.BatchAnswer(nil), t.answers[count:]...)
	t.unsent, t.owed = t.unsent-size, t.owed-count
	if len(t.answers) > 0 {
		t.nudge()
	}
	if errors.Is(t.ended, io.EOF) && t.owed > 0 {
		return answers, nil
	}
	return answers, t.ended
}

func (t *batch) end(cause error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.ended = cause
	t.nudge()
}

func (t *batch) close() {
	t.end(context.Canceled)
	t.running.Wait()
}

func (t *batch) nudge() {
	select {
	case t.answered <- struct{}{}:
	default:
	}
}
