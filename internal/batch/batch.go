// Package batch serves BatchService, whose streams each carry many unary calls.
//
// Much of the cost of a small call is gRPC's own cost per message, so the Go SDK puts concurrent calls into one message.
// Each call then goes through the same interceptor and handler as if it had been sent alone.
package batch

import (
	"context"

	"google.golang.org/grpc"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

// Service implements BatchService. Register the services that it is to carry before it serves.
type Service struct {
	tenurev1.UnimplementedBatchServiceServer
	intercept grpc.UnaryServerInterceptor
	routes    map[string]route // by the method's path
	workers   workers
}

type route struct {
	service any
	handler grpc.MethodHandler
}

// New makes a Service that passes every call through intercept. End it with Close.
func New(intercept grpc.UnaryServerInterceptor) *Service {
	return &Service{intercept: intercept, routes: map[string]route{}, workers: startWorkers()}
}

// RegisterService lets batches carry the unary methods of a service.
func (s *Service) RegisterService(desc *grpc.ServiceDesc, service any) {
	for _, m := range desc.Methods {
		s.routes["/"+desc.ServiceName+"/"+m.MethodName] = route{service, m.Handler}
	}
}

// Close waits for the workers to finish their calls, and stops them.
func (s *Service) Close() { s.workers.stop() }

// Batch serves one stream. A cancelled call may still have to clean up in Redis, so Batch returns only when all its
// calls have, and a server that drains waits for them.
func (s *Service) Batch(wire tenurev1.BatchService_BatchServer) error {
	ctx, cancel := context.WithCancel(wire.Context())
	st := &stream{service: s, ctx: ctx, detached: context.WithoutCancel(ctx), wake: make(chan struct{}, 1)}
	context.AfterFunc(ctx, st.cancelCalls)
	go st.receive(wire)
	err := st.send(wire)
	cancel()
	st.end(context.Canceled)
	st.running.Wait()
	return err
}
