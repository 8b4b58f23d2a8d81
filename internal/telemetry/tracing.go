package telemetry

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

// startSpan continues the trace that the call's headers name, if they name one.
func startSpan(ctx context.Context, tracer trace.Tracer, name string) (context.Context, trace.Span) {
	headers := propagation.MapCarrier{}
	for _, field := range (propagation.TraceContext{}).Fields() {
		headers[field] = strings.Join(metadata.ValueFromIncomingContext(ctx, field), ",")
	}
	return tracer.Start(propagation.TraceContext{}.Extract(ctx, headers), name,
		trace.WithSpanKind(trace.SpanKindServer),
		trace.WithAttributes(attribute.String("rpc.system.name", "grpc"), attribute.String("rpc.method", name)))
}

func endSpan(span trace.Span, namespace string, result codes.Code, reason tenurev1.ErrorReason) {
	span.SetAttributes(attribute.String("rpc.response.status_code", code.Code(result).String()))
	if namespace != "" {
		span.SetAttributes(attribute.String("tenure.namespace", namespace))
	}
	if reason != noReason {
		span.SetAttributes(attribute.String("tenure.reason", reasonLabel(reason)))
	}
	// A held lock or an unknown token is an answer, not a failure of the server.
	if result == codes.Internal || result == codes.Unavailable || result == codes.DeadlineExceeded {
		span.SetStatus(otelcodes.Error, "")
	}
	span.End()
}
