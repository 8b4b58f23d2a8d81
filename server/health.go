package server

import (
	"context"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/tenure-dev/tenure/internal/store"
)

// How long to rest between checks of Redis. Callers stay away until a check passes, so a failed one is soon repeated.
const (
	checkWhileUp   = time.Second
	checkWhileDown = 200 * time.Millisecond
)

// healthService is standard gRPC health that follows Redis, and whose watches end when the server drains.
type healthService struct {
	*health.Server
	draining context.Context
	failure  atomic.Pointer[error] // of the last check
}

// problem is nil while this instance can serve. Its text is safe to show to anybody.
func (h *healthService) problem() error {
	if h.draining.Err() != nil {
		return store.ErrDraining
	}
	if err := h.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// Watch would otherwise keep a graceful stop waiting for ever.
func (h *healthService) Watch(request *healthv1.HealthCheckRequest, stream healthv1.Health_WatchServer) error {
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()
	defer context.AfterFunc(h.draining, cancel)()
	err := h.Server.Watch(request, &grpc.GenericServerStream[healthv1.HealthCheckRequest, healthv1.HealthCheckResponse]{
		ServerStream: boundStream{stream, ctx},
	})
	if h.draining.Err() == nil {
		return err
	}
	// The watch may have seen its end before the last change of status.
	_ = stream.Send(&healthv1.HealthCheckResponse{Status: healthv1.HealthCheckResponse_NOT_SERVING})
	return store.ErrDraining
}

// followRedis keeps the health status true until the server drains.
func (s *Server) followRedis() {
	for pause(s.life, restAfter(s.health.problem() != nil)) {
		s.checkRedis(s.life)
	}
}

func restAfter(failed bool) time.Duration {
	if failed {
		return checkWhileDown
	}
	return checkWhileUp
}

func (s *Server) checkRedis(ctx context.Context) {
	err := s.engine.Check(ctx)
	if ctx.Err() != nil {
		return
	}
	status := healthv1.HealthCheckResponse_SERVING
	if err == nil {
		if s.health.failure.Swap(nil) != nil {
			s.log.Info("Redis is usable again")
		}
	} else {
		status = healthv1.HealthCheckResponse_NOT_SERVING
		shown := err
		if _, known := rowOf(err); !known {
			shown = store.ErrUnavailable
		}
		if s.health.failure.Swap(&shown) == nil {
			s.log.Error("Redis is not usable", "error", store.Detail(err))
		}
	}
	s.health.SetServingStatus("", status)
	for service := range s.grpc.GetServiceInfo() {
		if s.gates[service] == nil {
			s.health.SetServingStatus(service, status)
		}
	}
}
