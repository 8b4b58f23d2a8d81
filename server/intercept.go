package server

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/tenure-dev/tenure/internal/auth"
	"github.com/tenure-dev/tenure/internal/service"
	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/internal/telemetry"
	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

// unary surrounds every unary call, whether it comes alone or in a batch. It admits the caller, runs the handler, and
// records the result. Every call pays for it, so it is one function and not a chain of interceptors.
func (s *Server) unary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (response any, err error) {
	m, kind := s.method(info.FullMethod), telemetry.Immediate
	if asksToWait(request) {
		kind = telemetry.Waiting
	}
	ctx, call := m.telemetry.Start(ctx, kind)
	defer func() { err = s.finish(ctx, m, call, err, recover()) }()
	if ctx, err = s.admit(ctx, m); err != nil {
		return nil, err
	}
	return handler(ctx, request)
}

// admit returns the context for a method's handler, unless the call is refused.
func (s *Server) admit(ctx context.Context, m *method) (context.Context, error) {
	ctx, err := s.keys.Admit(ctx, m.needs)
	if err == nil && m.gate != nil {
		err = m.gate()
	}
	if c := auth.CallerOf(ctx); c != nil {
		ctx = &store.Caller{Context: ctx, Namespace: c.Namespace, LeaseLane: m.lane == tenurev1.Lane_LANE_LEASE}
	}
	return ctx, err
}

func asksToWait(request any) bool {
	r, ok := request.(interface{ GetWait() *durationpb.Duration })
	return ok && (r.GetWait().GetSeconds() > 0 || r.GetWait().GetNanos() > 0)
}

// stream does for a stream what unary does for a call. It also ends the stream when its key is removed or changed.
func (s *Server) stream(handlers any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) (err error) {
	m := s.method(info.FullMethod)
	ctx, call := m.telemetry.Start(stream.Context(), telemetry.Stream)
	defer func() { err = s.finish(ctx, m, call, err, recover()) }()
	if ctx, err = s.admit(ctx, m); err != nil {
		return err
	}
	if m.needs == auth.Public {
		return handler(handlers, stream)
	}
	key := auth.CallerOf(ctx).Key
	whileValid, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(key.Valid, cancel)()
	if err = handler(handlers, boundStream{stream, whileValid}); key.Valid.Err() != nil {
		return context.Cause(key.Valid)
	}
	return err
}

// boundStream is a stream with another context. Once that context has ended, the stream delivers no more requests.
type boundStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s boundStream) Context() context.Context { return s.ctx }

func (s boundStream) RecvMsg(request any) error {
	if err := s.ServerStream.RecvMsg(request); err != nil {
		return err
	}
	return s.ctx.Err()
}

// finish records how a call ended, and returns the error that its caller sees.
func (s *Server) finish(ctx context.Context, m *method, call telemetry.Call, err error, panicked any) error {
	if panicked != nil {
		s.logPanic(m, panicked)
		err = service.ErrInternal
	}
	var result *status.Status // nil is OK
	var reason tenurev1.ErrorReason
	if err != nil {
		result, reason = service.Status(ctx, s.log, m.name, err)
	}
	namespace := ""
	if c := auth.CallerOf(ctx); c != nil {
		namespace = string(c.Namespace)
		if m.audited && s.keys != nil && c.Key.IsOperator() {
			s.log.InfoContext(ctx, "operator call", "key", c.Key.Name(), "namespace", namespace,
				"method", m.name, "code", result.Code().String())
		}
	}
	call.End(namespace, result.Code(), reason)
	return result.Err()
}

// logPanic shows a panic's value only if it comes from the runtime, because any other value could hold a secret.
func (s *Server) logPanic(m *method, value any) {
	what := fmt.Sprintf("a value of type %T", value)
	if err, ok := value.(runtime.Error); ok {
		what = err.Error()
	}
	s.log.Error("call panicked", "method", m.name, "panic", what, "stack", string(debug.Stack()))
}
