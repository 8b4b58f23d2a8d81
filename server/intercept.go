package server

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
)

// method is what the interceptors know of an RPC, worked out before the first call.
type method struct {
	name  string // such as AcquireLock
	path  string // such as /tenure.v1.LockService/AcquireLock
	needs rights
	// audited marks a change that is logged when an operator makes it. Methods that only operators can call log their
	// own, with the details.
	audited bool
	// gate, if set, can refuse a caller who has the rights.
	gate func() error
	meters
}

// describeMethods must follow the registration of all services.
func (s *Server) describeMethods() {
	s.methods = map[string]*method{"": {name: "unknown", needs: closed, meters: s.metrics.meters("unknown")}}
	for service, info := range s.grpc.GetServiceInfo() {
		for _, rpc := range info.Methods {
			m := &method{name: rpc.Name, path: "/" + service + "/" + rpc.Name, meters: s.metrics.meters(rpc.Name)}
			m.needs, m.gate = needsOf(service, m.path), s.gates[service]
			m.audited = m.needs&^anyKey != public && m.needs&operator == 0 && !onlyReads(rpc.Name)
			s.methods[m.path] = m
		}
	}
}

func onlyReads(method string) bool {
	for _, verb := range []string{"Get", "List", "Peek", "Watch"} {
		if strings.HasPrefix(method, verb) {
			return true
		}
	}
	return false
}

func (s *Server) method(path string) *method {
	if m := s.methods[path]; m != nil {
		return m
	}
	return s.methods[""]
}

// unary is the whole way from gRPC to a handler and back. It is one function because every call pays for it.
func (s *Server) unary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (response any, err error) {
	m, start := s.method(info.FullMethod), time.Now()
	ctx, span := s.startSpan(ctx, m)
	waits := asksToWait(request)
	if waits {
		m.open().Inc()
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = s.panicked(m, cause)
		}
		err = s.conclude(ctx, m, span, err)
		if waits {
			m.open().Dec()
			m.wait().Observe(time.Since(start).Seconds())
		} else {
			m.latency().Observe(time.Since(start).Seconds())
		}
	}()
	if ctx, err = s.enter(ctx, m); err != nil {
		return nil, err
	}
	return handler(ctx, request)
}

// enter gives the context for a method's handler, unless the call is refused.
func (s *Server) enter(ctx context.Context, m *method) (context.Context, error) {
	ctx, err := s.admit(ctx, m.needs)
	if err == nil && m.gate != nil {
		err = m.gate()
	}
	return ctx, err
}

func asksToWait(request any) bool {
	r, ok := request.(interface{ GetWait() *durationpb.Duration })
	return ok && (r.GetWait().GetSeconds() > 0 || r.GetWait().GetNanos() > 0)
}

// stream is unary's counterpart. It also ends the stream when its key goes.
func (s *Server) stream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) (err error) {
	m := s.method(info.FullMethod)
	ctx, span := s.startSpan(stream.Context(), m)
	m.open().Inc()
	defer func() {
		if cause := recover(); cause != nil {
			err = s.panicked(m, cause)
		}
		err = s.conclude(ctx, m, span, err)
		m.open().Dec()
	}()
	if ctx, err = s.enter(ctx, m); err != nil {
		return err
	}
	if m.needs == public {
		return handler(service, stream)
	}
	key := callerOf(ctx).key
	keyed, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(key.life, cancel)()
	if err = handler(service, boundStream{stream, keyed}); key.life.Err() != nil {
		return context.Cause(key.life)
	}
	return err
}

// boundStream is a stream with another context, after whose end it yields no more requests.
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

// panicked logs a handler's panic. Only the runtime's own messages are shown, as any other value could be a secret.
func (s *Server) panicked(m *method, cause any) error {
	what := fmt.Sprintf("a value of type %T", cause)
	if err, ok := cause.(runtime.Error); ok {
		what = err.Error()
	}
	s.log.Error("call panicked", "method", m.name, "panic", what, "stack", string(debug.Stack()))
	return errInternal
}

// conclude records how a call ended, and gives the error for its caller.
func (s *Server) conclude(ctx context.Context, m *method, span span, err error) error {
	var result *status.Status // nil is OK
	reason := noReason
	if err == nil {
		m.succeeded.Inc()
	} else {
		result, reason = s.toStatus(ctx, m.name, err)
		s.metrics.failed(m.name, result.Code(), reason)
	}
	if m.audited && s.keys != nil {
		if c := callerOf(ctx); c != nil && c.key.rights&operator != 0 {
			s.log.InfoContext(ctx, "operator call", "key", c.key.name, "namespace", string(c.namespace),
				"method", m.name, "code", result.Code().String())
		}
	}
	span.end(ctx, result.Code(), reason)
	return result.Err()
}
