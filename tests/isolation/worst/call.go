package worst

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/suite"
)

// Call is a case that has been prepared.
type Call struct {
	Case
	site     *Site
	method   protoreflect.MethodDescriptor
	requests Requests
}

// Prepare stores what a case's calls are to find.
func (s *Site) Prepare(c Case) *Call {
	s.t.Helper()
	return &Call{Case: c, site: s, method: c.Descriptor(), requests: c.Prepare(s)}
}

// First makes the first call, and fails the test unless it found what was prepared.
func (c *Call) First() {
	t := c.site.t
	t.Helper()
	size, err := c.make(c.site.ctx, c.site.conn, 0, false)
	if c.Reply > 0 || !c.isAnswer(err) {
		require.NoError(t, err)
	}
	require.GreaterOrEqual(t, size, c.Reply, "the reply's bytes")
}

// make makes the i-th call, and returns the size of its reply. A caller that stays reads a stream for as long as it
// lasts. Any other leaves after the first message, and so makes the server start afresh again and again.
func (c *Call) make(ctx context.Context, conn *grpc.ClientConn, i int, stay bool) (size int, err error) {
	request := c.requests(i)
	if batch, ok := request.(*pb.BatchRequest); ok {
		var failure error
		err := Batch(ctx, conn, batch, func(_ int, reply []byte, err error) {
			if size += len(reply); err != nil {
				failure = err
			}
		})
		if err != nil {
			return size, err
		}
		return size, failure
	}
	if !c.method.IsStreamingServer() {
		err := conn.Invoke(ctx, suite.Path(c.method), encode(request), &size, Encoded)
		return size, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := Open(ctx, conn, suite.Path(c.method), encode(request))
	if err != nil {
		return 0, err
	}
	for err = stream.RecvMsg(&size); err == nil && stay; {
		if err = stream.RecvMsg(new(int)); errors.Is(err, io.EOF) {
			return size, nil
		}
	}
	return size, err
}

func (c *Call) isAnswer(err error) bool {
	return err == nil || slices.Contains(c.Answers, suite.Reason(err))
}

// Refused reports whether an error says that the server had no capacity for the call, or could not reach Redis in time.
func Refused(err error) bool {
	reason := suite.Reason(err)
	return reason == pb.ErrorReason_ERROR_REASON_OVERLOADED || reason == pb.ErrorReason_ERROR_REASON_STORE_FULL ||
		status.Code(err) == codes.Unavailable
}

// Open begins a call of any kind with one encoded request. Its replies are read as [Encoded] says.
func Open(ctx context.Context, conn *grpc.ClientConn, path string, request []byte) (grpc.ClientStream, error) {
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, path, Encoded)
	if err != nil {
		return nil, err
	}
	_ = stream.SendMsg(request) // RecvMsg gives the cause of any failure.
	return stream, stream.CloseSend()
}

// Dial opens connections to a server until the test ends. They accept replies of any size. Their flow-control windows are
// fixed, so that a reply which nobody reads stays in the server.
func Dial(t testing.TB, addr string, count int) []*grpc.ClientConn {
	t.Helper()
	return list(count, func(int) *grpc.ClientConn {
		conn, err := grpc.NewClient("passthrough:///"+addr, grpc.WithTransportCredentials(insecure.NewCredentials()),
			grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
			grpc.WithStaticStreamWindowSize(64*kib), grpc.WithStaticConnWindowSize(16*mib))
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		return conn
	})
}

// Encoded makes a call take its request as a []byte. It puts the reply in a *[]byte, or only its size in an *int. A
// flood that decoded its replies would spend the CPU time that the server needs to be flooded.
var Encoded = grpc.ForceCodecV2(encodedCodec{})

type encodedCodec struct{}

func (encodedCodec) Name() string { return "proto" }

func (encodedCodec) Marshal(request any) (mem.BufferSlice, error) {
	return mem.BufferSlice{mem.SliceBuffer(request.([]byte))}, nil
}

func (encodedCodec) Unmarshal(data mem.BufferSlice, reply any) error {
	if size, ok := reply.(*int); ok {
		*size = data.Len()
	} else {
		*reply.(*[]byte) = data.Materialize()
	}
	return nil
}
