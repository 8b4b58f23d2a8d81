package batch

import (
	"context"
	"errors"
	"io"
	"runtime"
	"sync"
	"time"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/internal/validate"
	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

const (
	maxCalls = 1024
	// maxMessage bounds the bytes of responses in one message, unless a single response is larger.
	maxMessage = 1 << 20
)

// stream is one Batch RPC. One goroutine receives calls, and another sends answers. Each call runs on a goroutine of its
// own, so a slow call holds up no other.
type stream struct {
	service  *Service
	wire     Wire
	ctx      context.Context
	detached context.Context // has the values of ctx, but does not end with it
	running  sync.WaitGroup
	wake     chan struct{} // tells the sender that there are answers, or that the stream has ended

	mu       sync.Mutex
	calls    []*call // by number; nil once answered
	answered []*call // whose answers wait to be sent
	pending  int     // calls whose answers have not been taken for sending
	ended    error   // why no more calls will start; io.EOF if the client has sent them all
}

func (s *stream) receive() {
	for {
		message := &tenurev1.BatchRequest{}
		err := s.wire.RecvMsg(message)
		if err == nil {
			err = s.start(message)
		}
		if err != nil {
			s.end(err)
			return
		}
	}
}

// start runs the calls in a message, and cancels the calls that it names.
func (s *stream) start(message *tenurev1.BatchRequest) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended != nil {
		return s.ended
	}
	if len(s.calls)+len(message.GetCalls()) > maxCalls {
		return validate.Invalid("calls", "must be at most %d on one stream", maxCalls)
	}
	for _, m := range message.GetCalls() {
		if err := checkSize(m); err != nil {
			return err
		}
	}
	if !store.CallerOf(s.ctx).Memory.Take(smallMessage * len(message.GetCalls())) {
		return store.ErrNoMemory
	}
	now := time.Now()
	s.pending += len(message.GetCalls())
	s.running.Add(len(message.GetCalls()))
	for _, m := range message.GetCalls() {
		c := s.newCall(m, now)
		c.answer.Call = int32(len(s.calls))
		s.calls = append(s.calls, c)
		s.service.workers.run(c)
	}
	for _, number := range message.GetCancel() {
		if number >= 0 && int(number) < len(s.calls) && s.calls[number] != nil {
			s.calls[number].cancel()
		}
	}
	return nil
}

// cancelCalls runs when the stream's context ends. If its deadline has passed, the calls have that deadline too, and are
// left to fail with it.
func (s *stream) cancelCalls() {
	if errors.Is(s.ctx.Err(), context.DeadlineExceeded) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.calls {
		if c != nil {
			c.cancel()
		}
	}
}

// finish queues a call's answer for sending.
func (s *stream) finish(c *call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answered = append(s.answered, c)
	s.calls[c.answer.GetCall()] = nil
	s.wakeSender()
}

// send sends answers until the stream is over. All that arrive while one message is being sent go into the next.
func (s *stream) send() error {
	for {
		select {
		case <-s.wake:
		case <-s.ctx.Done():
			return s.ctx.Err()
		}
		runtime.Gosched() // Calls that are about to finish can then join this message.
		calls, ended := s.next()
		if err := s.sendAnswers(calls); err != nil {
			return err
		}
		if errors.Is(ended, io.EOF) {
			return nil
		}
		if ended != nil {
			return ended
		}
	}
}

func (s *stream) sendAnswers(calls []*call) error {
	if len(calls) == 0 {
		return nil
	}
	defer store.CallerOf(s.ctx).Memory.Return(smallMessage * len(calls))
	defer release(calls)
	answers := make([]*tenurev1.BatchAnswer, len(calls))
	for i, c := range calls {
		answers[i] = &c.answer
	}
	return s.wire.SendMsg(&tenurev1.BatchResponse{Answers: answers})
}

func release(calls []*call) {
	for _, c := range calls {
		if c.parcel != nil {
			c.parcel.Release()
		}
	}
}

// next takes the calls for one message, and says why the stream should end after it, if it should.
func (s *stream) next() (calls []*call, ended error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	count, size := 0, 0
	for ; count < len(s.answered); count++ {
		if size += len(s.answered[count].answer.GetResponse()); count > 0 && size > maxMessage {
			break
		}
	}
	// The message gets a list of its own, so that the responses in it are freed once it is sent.
	calls, s.answered = s.answered[:count], append([]*call(nil), s.answered[count:]...)
	if s.pending -= count; len(s.answered) > 0 {
		s.wakeSender()
	}
	if errors.Is(s.ended, io.EOF) && s.pending > 0 {
		return calls, nil
	}
	return calls, s.ended
}

func (s *stream) end(cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended = cause
	s.wakeSender()
}

func (s *stream) wakeSender() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}
