package transport

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/peer"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/emptypb"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

func TestEveryRPCTravelsOnTheConnectionOfItsLane(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		return stream.SendMsg(&emptypb.Empty{})
	}))
	healthv1.RegisterHealthServer(server, health.NewServer())
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	channel, err := Dial(listener.Addr().String(), Config{})
	require.NoError(t, err)
	defer channel.Close()

	laneOf := map[string]tenurev1.Lane{} // by the connection's local address
	protoregistry.GlobalFiles.RangeFilesByPackage("tenure.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			service := file.Services().Get(i)
			for j := range service.Methods().Len() {
				rpc := service.Methods().Get(j)
				var connection peer.Peer
				method := "/" + string(service.FullName()) + "/" + string(rpc.Name())
				require.NoError(t, channel.Invoke(t.Context(), method, &emptypb.Empty{}, &emptypb.Empty{}, grpc.Peer(&connection)))
				lane := proto.GetExtension(rpc.Options(), tenurev1.E_Lane).(tenurev1.Lane)
				if earlier, ok := laneOf[connection.LocalAddr.String()]; ok {
					require.Equal(t, earlier, lane, method)
				}
				laneOf[connection.LocalAddr.String()] = lane
			}
		}
		return true
	})
	require.Len(t, laneOf, 2)
}
