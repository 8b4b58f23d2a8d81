package server

import (
	"context"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	otelcodes "go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

// span traces one call. It is given nothing from a request or a response, so no secret can reach a trace. The zero
// value does nothing.
type span struct{ trace.Span }

// startSpan continues the caller's trace. Health checks, reflection and the streams that carry batches are not traced.
func (s *Server) startSpan(ctx context.Context, m *method) (context.Context, span) {
	if s.tracer == nil || m.needs&^anyKey == public {
		return ctx, span{}
	}
	headers := propagation.MapCarrier{}
	for _, name := range (propagation.TraceContext{}).Fields() {
		headers[name] = strings.Join(metadata.ValueFromIncomingContext(ctx, name), ",")
	}
	name := strings.TrimPrefix(m.path, "/")
	ctx, started := s.tracer.Start(propagation.TraceContext{}.Extract(ctx, headers), name,
		trace.WithSpanKind(trace.SpanKindServer),
		trace.WithAttributes(attribute.String("rpc.system.name", "grpc"), attribute.String("rpc.method", name)))
	return ctx, span{started}
}

func (s span) end(ctx context.Context, result codes.Code, reason tenurev1.ErrorReason) {
	if s.Span == nil {
		return
	}
	s.SetAttributes(attribute.String("rpc.response.status_code", code.Code(result).String()))
	if c := callerOf(ctx); c != nil {
		s.SetAttributes(attribute.String("tenure.namespace", string(c.namespace)))
	}
	if reason != noReason {
		s.SetAttributes(attribute.String("tenure.reason", reasonLabel(reason)))
	}
	// A held lock or an unknown token is an answer, not a failure of the server.
	if result == codes.Internal || result == codes.Unavailable || result == codes.DeadlineExceeded {
		s.SetStatus(otelcodes.Error, "")
	}
	s.End()
}
