package limits

import (
	"context"
	"crypto/rand"
	"errors"
	"hash/crc32"
	"io"
	"log/slog"
	mathrand "math/rand/v2"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rpcstatus "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	reflectionv1 "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/server"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

// FuzzEveryRPC has its server in this process, so that coverage guides it:
//
//	go test -run '^$' -fuzz EveryRPC ./tests/limits
func FuzzEveryRPC(f *testing.F) {
	redis := server.RedisConfig{URL: rig.StartRedis(f, rig.RedisOptions{}).URL(), Timeout: rig.Patience}
	s, err := server.New(f.Context(), server.Config{Redis: redis, Logger: errorLog()})
	require.NoError(f, err)
	listener, err := net.Listen("tcp", rig.FreeAddr(f))
	require.NoError(f, err)
	go func() { _ = s.Serve(listener) }()
	f.Cleanup(func() { _ = s.Shutdown(f.Context()) })
	conn := suite.Dial(f, listener.Addr().String(), "").Conn
	methods := registered(f, conn)

	for seed := range byte(8) {
		f.Add(noise(seed, 500))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		play(metadata.AppendToOutgoingContext(t.Context(), "tenure-namespace", rand.Text()), t, conn, methods, data)
	})
}

func errorLog() *slog.Logger {
	return slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
}

func TestArbitraryRequests(t *testing.T) { suite.Run(t, neverMeetAFault) }

func neverMeetAFault(t *testing.T, env *suite.Env) {
	methods := registered(t, env.A.Conn)
	require.Contains(t, names(methods), pb.LockService_AcquireLock_FullMethodName)
	// Each back end gets requests of its own, and the same ones in every run.
	seed := byte(crc32.ChecksumIEEE([]byte(env.Backend)))
	succeeded := play(env.Ctx, t, env.A.Conn, methods, noise(seed, 300*len(methods)))
	t.Log("successes:", succeeded)
	assert.Greater(t, len(succeeded), len(methods)*3/4, "too few RPCs got past validation")
}

func names(methods []protoreflect.MethodDescriptor) (paths []string) {
	for _, method := range methods {
		paths = append(paths, suite.Path(method))
	}
	return paths
}

func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = mathrand.NewChaCha8([32]byte{seed}).Read(data) // It never fails.
	return data
}

// registered asks a server for its RPCs, gRPC's own included.
func registered(t testing.TB, conn *grpc.ClientConn) (methods []protoreflect.MethodDescriptor) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	stream, err := reflectionv1.NewServerReflectionClient(conn).ServerReflectionInfo(ctx)
	require.NoError(t, err)
	require.NoError(t, stream.Send(&reflectionv1.ServerReflectionRequest{MessageRequest: &reflectionv1.ServerReflectionRequest_ListServices{}}))
	reply, err := stream.Recv()
	require.NoError(t, err)
	for _, service := range reply.GetListServicesResponse().GetService() {
		found, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(service.GetName()))
		require.NoError(t, err)
		list := found.(protoreflect.ServiceDescriptor).Methods()
		for i := range list.Len() {
			methods = append(methods, list.Get(i))
		}
	}
	return methods
}

// play makes calls until data is used up, and counts those that succeeded by method.
func play(ctx context.Context, t *testing.T, conn *grpc.ClientConn, methods []protoreflect.MethodDescriptor, data []byte) map[protoreflect.Name]int {
	succeeded := map[protoreflect.Name]int{}
	for g := (&generator{data: data}); len(g.data) > 0; {
		method := pick(g, methods)
		request := g.request(method.Input())
		responses, err := call(ctx, conn, method, request)
		require.NoError(t, ctx.Err())
		requireNoFault(t, err, method, request)
		for _, response := range responses {
			batch, _ := response.(*pb.BatchResponse)
			for _, answer := range batch.GetAnswers() {
				var outcome rpcstatus.Status
				require.NoError(t, proto.Unmarshal(answer.GetStatus(), &outcome))
				requireNoFault(t, status.ErrorProto(&outcome), method, request)
			}
		}
		if len(responses) > 0 {
			succeeded[method.Name()]++
			g.learn(request, responses[0])
		}
	}
	return succeeded
}

// A recovered panic shows as INTERNAL, and one that ended the process as UNAVAILABLE.
func requireNoFault(t *testing.T, err error, method protoreflect.MethodDescriptor, request proto.Message) {
	t.Helper()
	switch status.Code(err) {
	case codes.Internal, codes.Unknown, codes.DataLoss, codes.Unavailable:
		t.Fatalf("%s(%.2000s): %v", method.FullName(), prototext.Format(request), err)
	}
}

// call gives up soon on a request that may block. Of a watch it reads one message.
func call(ctx context.Context, conn *grpc.ClientConn, method protoreflect.MethodDescriptor, request proto.Message) (responses []proto.Message, err error) {
	limit := rig.Patience
	if wait := method.Input().Fields().ByName("wait"); method.IsStreamingClient() || wait != nil && request.ProtoReflect().Has(wait) {
		limit = 100 * time.Millisecond
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	kind, err := protoregistry.GlobalTypes.FindMessageByName(method.Output().FullName())
	if err != nil {
		return nil, err
	}
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, suite.Path(method))
	if err != nil {
		return nil, err
	}
	_, _ = stream.SendMsg(request), stream.CloseSend() // RecvMsg gives the cause of a failure.
	for len(responses) == 0 || method.IsStreamingClient() {
		response := kind.New().Interface()
		if err := stream.RecvMsg(response); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return responses, err
		}
		responses = append(responses, response)
	}
	return responses, nil
}
