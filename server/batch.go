package server

import (
	"context"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/tenure-dev/tenure/internal/validate"
	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

const (
	maxBatchCalls   = 1024
	maxBatchRequest = 64 << 10
	maxBatchHeaders = 8 << 10
)

// batchService runs the unary calls that a stream carries through the same interceptor and handlers as plain ones. It
// learns of them by standing between the services and gRPC when they register.
type batchService struct {
	tenurev1.UnimplementedBatchServiceServer
	grpc      grpc.ServiceRegistrar
	intercept grpc.UnaryServerInterceptor
	routes    map[string]route // by path
	workers   workers
}

type route struct {
	service any
	handler grpc.MethodHandler
}

func (b *batchService) RegisterService(description *grpc.ServiceDesc, service any) {
	b.grpc.RegisterService(description, service)
	for _, m := range description.Methods {
		b.routes["/"+description.ServiceName+"/"+m.MethodName] = route{service, m.Handler}
	}
}

func (b *batchService) Batch(stream tenurev1.BatchService_BatchServer) error {
	ctx, cancel := context.WithCancel(stream.Context())
	t := &batch{batchService: b, ctx: ctx, answered: make(chan struct{}, 1)}
	// Calls are waited for, so that a drain covers their tidying up.
	defer t.close()
	defer cancel()
	go t.receive(stream)
	return t.send(stream)
}

// withHeaders adds to the stream's metadata. The headers may name a namespace, so the caller is identified afresh.
func withHeaders(ctx context.Context, headers []*tenurev1.BatchHeader) context.Context {
	md, _ := metadata.FromIncomingContext(ctx) // a copy, and every stream has some
	for _, h := range headers {
		md.Append(strings.ToLower(h.GetKey()), string(h.GetValue()))
	}
	return metadata.NewIncomingContext(context.WithValue(ctx, callerKey{}, nil), md)
}

func checkBatchCall(call *tenurev1.BatchCall) error {
	size := 0
	for _, h := range call.GetHeaders() {
		size += max(len(h.GetKey())+len(h.GetValue()), 1)
	}
	if size > maxBatchHeaders {
		return validate.Invalid("headers", "must be at most %d bytes, not %d", maxBatchHeaders, size)
	}
	return validate.Size("request", call.GetRequest(), maxBatchRequest)
}
