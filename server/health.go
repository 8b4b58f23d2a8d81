package server

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/tenure-dev/tenure/internal/store"
)

// problem returns nil while this instance can serve. Its text is safe to show to anybody.
func (s *Server) problem() error {
	if s.life.Err() != nil {
		return store.ErrDraining
	}
	return s.mainRedis().problem()
}

// publishHealth sets the gRPC health status of the services that depend on a deployment.
func (s *Server) publishHealth(d *deployment) {
	up, status := d.problem() == nil, healthv1.HealthCheckResponse_NOT_SERVING
	if up {
		status = healthv1.HealthCheckResponse_SERVING
	}
	for _, r := range d.recipes {
		s.telemetry.SetRecipeRedisUp(r.Name(), up)
		s.health.SetServingStatus(r.Desc.ServiceName, status)
	}
	if d.isMain() {
		s.health.SetServingStatus("", status)
		for service := range s.grpc.GetServiceInfo() {
			if s.gates[service] == nil {
				s.health.SetServingStatus(service, status)
			}
		}
	}
}

// healthService is the standard gRPC health service, except that its watches end when the server drains.
type healthService struct {
	*health.Server
	draining context.Context
}

// Watch ends at the drain, because a graceful stop waits for every stream.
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
	// The watch may have ended before it sent the last change of status.
	_ = stream.Send(&healthv1.HealthCheckResponse{Status: healthv1.HealthCheckResponse_NOT_SERVING})
	return store.ErrDraining
}
