package batch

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
	maxCalls = 1024
	// maxMessage bounds the bytes of responses in one message, unless a single response is larger.
	maxMessage = 1 << 20
	// maxUnsent bounds the bytes of responses that wait for a client which does not read.
	maxUnsent = 64 << 20
)

var errUnread = status.Error(codes.Unavailable, "the response was dropped, because too many on this stream are unread")

// stream is one Batch RPC. One goroutine receives calls, and another sends answers. Each call runs on a goroutine of its
// own, so a slow call holds up no other.
type stream struct {
	service  *Service
	ctx      context.Context
	detached context.Context // has the values of ctx, but does not end with it
	running  sync.WaitGroup
	wake     chan struct{} // tells the sender that there are answers, or that the stream has ended

	mu      sync.Mutex
	calls   []*call // by number; nil once answered
	answers []*tenurev1.BatchAnswer
	unsent  int   // bytes in answers
	pending int   // calls whose answers have not been taken for sending
	ended   error // why no more calls will start; io.EOF if the client has sent them all
}

func (s *stream) receive(wire tenurev1.BatchService_BatchServer) {
	for {
		message, err := wire.Recv()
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

// answer queues a call's result for sending.
func (s *stream) answer(c *call, response []byte, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unsent+len(response) > maxUnsent {
		response, err = nil, errUnread
	}
	a := &c.answer
	if a.Response = response; err != nil {
		a.Status, _ = proto.Marshal(status.Convert(err).Proto()) // A status's text is valid UTF-8, so this cannot fail.
	}
	s.answers = append(s.answers, a)
	s.unsent += len(response)
	s.calls[a.GetCall()] = nil
	s.wakeSender()
}

// send sends answers until the stream is over. All that arrive while one message is being sent go into the next.
func (s *stream) send(wire tenurev1.BatchService_BatchServer) error {
	for {
		select {
		case <-s.wake:
		case <-s.ctx.Done():
			return s.ctx.Err()
		}
		runtime.Gosched() // Calls that are about to finish can then join this message.
		answers, ended := s.next()
		if len(answers) > 0 {
			if err := wire.Send(&tenurev1.BatchResponse{Answers: answers}); err != nil {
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
func (s *stream) next() (answers []*tenurev1.BatchAnswer, ended error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	count, size := 0, 0
	for ; count < len(s.answers) && (count == 0 || size+len(s.answers[count].GetResponse()) <= maxMessage); count++ {
		size += len(s.answers[count].GetResponse())
	}
	// The message gets a list of its own, so that the responses in it are freed once it is sent.
	answers, s.answers = s.answers[:count], append([]*tenurev1.BatchAnswer(nil), s.answers[count:]...)
	s.unsent, s.pending = s.unsent-size, s.pending-count
	if len(s.answers) > 0 {
		s.wakeSender()
	}
	if errors.Is(s.ended, io.EOF) && s.pending > 0 {
		return answers, nil
	}
	return answers, s.ended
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
