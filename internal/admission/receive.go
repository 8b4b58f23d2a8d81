package admission

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/tenure-dev/tenure/internal/store"
)

// The largest messages. The first is gRPC's usual limit, and the second is for callers without a key.
const (
	maxMessage         = 4 << 20
	maxStrangerMessage = 1 << 10
)

var errNotOneRequest = status.Error(codes.Internal, "this method takes exactly one request")

// rawStream is the part of grpc-go's transport stream that its own RecvMsg reads from. RecvMsg takes in a whole message
// before anybody can learn its size, so a thousand uploads at once would all be in memory before one was refused.
type rawStream interface {
	ReadMessageHeader(header []byte) error
	Read(n int) (mem.BufferSlice, error)
	RecvCompress() string
}

// Exchange is where a unary call's request comes from, and where its response goes: a Stream, or a call in a batch.
type Exchange interface {
	RecvMsg(request any) error
	SendMsg(response any) error
}

// Stream is one RPC, unary or not, whose messages count against its caller's memory.
type Stream struct {
	grpc.ServerStream
	ctx        context.Context
	desc       *grpc.StreamDesc
	raw        rawStream
	caller     *store.Caller
	connection *Connection
	// received is the memory that the last request takes.
	received int
}

// NewStream wraps a stream. Once ctx has ended, it delivers no more requests.
func NewStream(ctx context.Context, stream grpc.ServerStream, desc *grpc.StreamDesc) *Stream {
	s := &Stream{ServerStream: stream, ctx: ctx, desc: desc, caller: store.CallerOf(ctx), connection: connectionOf(ctx)}
	if s.raw = grpc.ServerTransportStreamFromContext(ctx).(rawStream); s.raw.RecvCompress() != "" {
		// A compressed response would be a copy, whose leaving this package would not see.
		_ = grpc.SetSendCompressor(ctx, encoding.Identity) // It fails only if the call has ended.
	}
	return s
}

// Context implements grpc.ServerStream.
func (s *Stream) Context() context.Context { return s.ctx }

// RecvMsg implements grpc.ServerStream. The request stays counted until the next one is asked for, or the call ends.
func (s *Stream) RecvMsg(request any) error {
	if s.received > 0 {
		s.caller.Memory.Return(s.received)
		s.received = 0
	}
	encoded, err := s.read()
	if errors.Is(err, io.EOF) && !s.desc.ClientStreams {
		return errNotOneRequest
	} else if errors.Is(err, io.ErrUnexpectedEOF) {
		return errUndecodable
	} else if err != nil {
		return err
	}
	defer encoded.Free()
	if err := Decode(encoded.ReadOnlyData(), request.(proto.Message)); err != nil {
		return err
	}
	// Whatever else a client sent would stay in gRPC's buffers, uncounted, for as long as the call or its response did.
	if !s.desc.ClientStreams {
		if err := s.raw.ReadMessageHeader(make([]byte, 1)); !errors.Is(err, io.EOF) {
			return cmp.Or(err, errNotOneRequest)
		}
	}
	return s.ctx.Err()
}

// read takes in one message. In gRPC's protocol, that is a byte that says whether it is compressed, its length in four
// more, and its bytes.
func (s *Stream) read() (mem.Buffer, error) {
	var header [5]byte
	if err := s.raw.ReadMessageHeader(header[:]); err != nil {
		return nil, err
	}
	limit, length, compressed := maxMessage, int64(binary.BigEndian.Uint32(header[1:])), header[0] != 0
	if s.caller.Namespace == "" {
		limit = maxStrangerMessage
	}
	if length > int64(limit) {
		return nil, tooLarge(limit)
	}
	if err := s.hold(int(length)); err != nil {
		return nil, err
	}
	frames, err := s.raw.Read(int(length))
	if errors.Is(err, io.EOF) {
		return nil, io.ErrUnexpectedEOF
	} else if err != nil {
		return nil, err
	}
	defer frames.Free()
	if compressed {
		return s.decompress(frames, limit)
	}
	return frames.MaterializeToBuffer(mem.DefaultBufferPool()), nil
}

// hold counts a request twice: as it arrives, and as it is decoded and passed on to Redis.
func (s *Stream) hold(size int) error {
	if !s.caller.Memory.Take(2 * size) {
		return store.ErrNoMemory
	}
	s.received += 2 * size
	return nil
}

func (s *Stream) decompress(frames mem.BufferSlice, limit int) (mem.Buffer, error) {
	compressor := encoding.GetCompressor(s.raw.RecvCompress())
	if compressor == nil {
		return nil, errUndecodable
	}
	// Its size is known only afterwards, so until then it counts as the largest.
	if !s.caller.Memory.Take(2 * limit) {
		return nil, store.ErrNoMemory
	}
	defer s.caller.Memory.Return(2 * limit)
	reader, err := compressor.Decompress(bytes.NewReader(frames.Materialize()))
	if err != nil {
		return nil, errUndecodable
	}
	encoded, err := io.ReadAll(io.LimitReader(reader, int64(limit)+1))
	if err != nil {
		return nil, errUndecodable
	}
	if len(encoded) > limit {
		return nil, tooLarge(limit)
	}
	return mem.SliceBuffer(encoded), s.hold(len(encoded))
}

func tooLarge(limit int) error {
	return status.Errorf(codes.ResourceExhausted, "the request is larger than the limit of %d bytes", limit)
}
