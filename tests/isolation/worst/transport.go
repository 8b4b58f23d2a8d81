package worst

import (
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	reflectionv1 "google.golang.org/grpc/reflection/grpc_reflection_v1"
	_ "google.golang.org/grpc/reflection/grpc_reflection_v1alpha" // Its messages are encoded as those of v1 are.
	"google.golang.org/protobuf/proto"
)

// The file of this service is the largest, and is sent with those that it imports.
var describeEvents = unprepared(always(&reflectionv1.ServerReflectionRequest{
	MessageRequest: &reflectionv1.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: "tenure.v1.EventService"},
}))

var transportCases = []Case{
	{Method: "Batch", Input: "1,024 adds to counters", Reply: 1024, Callers: 16,
		Prepare: unprepared(func(int) proto.Message { return BatchOf(1024, addCounter) })},
	{Method: "Batch", Input: "1,024 renewals", Reply: 1024, Callers: 16, Prepare: func(s *Site) Requests {
		return always(BatchOf(1024, onEachHolder(Renew)(s)))
	}},
	{Method: "grpc.health.v1.Health.Check", Input: "the server", Reply: 1, Prepare: unprepared(always(&healthv1.HealthCheckRequest{}))},
	{Method: "grpc.health.v1.Health.List", Input: "every service", Reply: 1, Prepare: unprepared(always(&healthv1.HealthListRequest{}))},
	{Method: "grpc.health.v1.Health.Watch", Input: "the server", Reply: 1, Prepare: unprepared(always(&healthv1.HealthCheckRequest{}))},
	{Method: "grpc.reflection.v1.ServerReflection.ServerReflectionInfo", Input: "the largest file", Reply: kib, Prepare: describeEvents},
	{Method: "grpc.reflection.v1alpha.ServerReflection.ServerReflectionInfo", Input: "the largest file", Reply: kib, Prepare: describeEvents},
}
