package admission

import (
	"errors"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/tenure-dev/tenure/internal/fair"
	"github.com/tenure-dev/tenure/internal/store"
)

const (
	// maxUnread bounds a namespace's responses that wait on one connection, so that a frozen process leaves most of that
	// namespace's memory to its other processes.
	maxUnread = 64 << 20
	// When a watched record changes, all its watchers send at once. Those that find no room take turns for this long.
	pushPatience = 10 * time.Second
	pushPause    = 20 * time.Millisecond
	// gRPC says that it is done with a buffer only if the buffer is larger than 1 KiB.
	leastBuffer = 1<<10 + 1
)

// ErrUnread takes the place of a response whose call may have taken effect, so it is an unknown outcome and no refusal.
var ErrUnread = status.Error(codes.Unavailable, "the response was dropped, because too many on this connection are unread")

// Parcel is a response that waits to be written to its connection.
type Parcel struct {
	connection *Connection
	namespace  store.Namespace
	memory     fair.Account
	size       int
}

// Keep counts a response of that size until Release. It returns nil if the client has too many that it has not read.
func (s *Stream) Keep(size int) *Parcel {
	if size > store.Allowance && s.connection.unreadBytes(s.caller.Namespace) > maxUnread {
		return nil
	}
	return s.keep(size)
}

func (s *Stream) keep(size int) *Parcel {
	p := s.newParcel(size)
	p.memory.Force(size)
	s.connection.add(p)
	return p
}

// newParcel has an account of its own, because a response can outlive its call.
func (s *Stream) newParcel(size int) *Parcel {
	p := &Parcel{connection: s.connection, namespace: s.caller.Namespace, size: size}
	p.memory.OpenBeside(&s.caller.Memory)
	return p
}

// keepWhenRoom is Keep for a message that the server pushes, which can wait.
func (s *Stream) keepWhenRoom(size int) (*Parcel, error) {
	p := s.newParcel(size)
	for start := time.Now(); s.connection.unreadBytes(s.caller.Namespace) > maxUnread || !p.memory.Take(size); {
		if time.Since(start) > pushPatience {
			return nil, store.ErrNoMemory
		}
		select {
		case <-time.After(pushPause):
		case <-s.ctx.Done():
			return nil, s.ctx.Err()
		}
	}
	s.connection.add(p)
	return p, nil
}

// Release may be called more than once.
func (p *Parcel) Release() {
	p.connection.remove(p)
	p.memory.Close()
}

// SendMsg implements grpc.ServerStream.
func (s *Stream) SendMsg(response any) (err error) {
	message := response.(proto.Message)
	size := max(proto.Size(message), leastBuffer)
	var parcel *Parcel
	switch {
	case s.desc.ClientStreams: // The answers in a batch's message have been let through already.
		parcel = s.keep(size)
	case size <= store.Allowance: // gRPC keeps the call's own state until its response has left.
		parcel = s.keep(size + costOf(s.ctx))
	case s.desc.ServerStreams:
		parcel, err = s.keepWhenRoom(size)
	default:
		if parcel = s.Keep(size); parcel == nil {
			err = ErrUnread
		}
	}
	if err != nil {
		return err
	}
	encoded, err := proto.MarshalOptions{UseCachedSize: true}.MarshalAppend(make([]byte, 0, size), message)
	if err != nil {
		parcel.Release()
		return err
	}
	s.caller.ForgetReplies()
	return s.ServerStream.SendMsg(mem.NewBuffer(&encoded, releaser{parcel}))
}

// releaser poses as the pool of a parcel's buffer, and so learns when gRPC has written that or thrown it away.
type releaser struct{ parcel *Parcel }

func (r releaser) Put(*[]byte)          { r.parcel.Release() }
func (releaser) Get(length int) *[]byte { return new(make([]byte, length)) }

// Codec is the option that a server needs for Stream, which encodes and decodes by itself.
func Codec() grpc.ServerOption { return grpc.ForceServerCodecV2(codec{}) }

type codec struct{}

func (codec) Name() string { return "proto" }

func (codec) Marshal(buffer any) (mem.BufferSlice, error) {
	return mem.BufferSlice{buffer.(mem.Buffer)}, nil
}

func (codec) Unmarshal(mem.BufferSlice, any) error { return errors.ErrUnsupported }
