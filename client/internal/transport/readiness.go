package transport

import (
	"context"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

const (
	// causeTrailer is where the answer to a health check says why the server is not ready.
	causeTrailer = "tenure-cause-bin"
	// causeLifetime is how long one answer explains failed calls, so that an outage does not bring a flood of checks.
	causeLifetime = time.Second
)

// Readiness asks the servers of a channel from [Dial] why they are not ready.
type Readiness struct {
	health healthv1.HealthClient

	turn    chan struct{} // a lock on the fields below, for which a caller can stop waiting
	cause   string
	askedAt time.Time
}

// NewReadiness makes no call.
func NewReadiness(channel *grpc.ClientConn) *Readiness {
	return &Readiness{health: healthv1.NewHealthClient(channel), turn: make(chan struct{}, 1)}
}

// Check asks one server, which is a ready one if there is any. The cause is empty if that server is ready.
func (r *Readiness) Check(ctx context.Context) (cause string, err error) {
	var trailer metadata.MD
	reply, err := r.health.Check(ctx, &healthv1.HealthCheckRequest{}, grpc.Trailer(&trailer))
	if err != nil || reply.GetStatus() == healthv1.HealthCheckResponse_SERVING {
		return "", err
	}
	if causes := trailer.Get(causeTrailer); len(causes) > 0 {
		return causes[0], nil
	}
	return "its health is " + reply.GetStatus().String(), nil
}

// Explain gives a server's own cause to the error of a call that found no server ready. It returns other errors unchanged.
func (r *Readiness) Explain(ctx context.Context, err error) error {
	if s := status.Convert(err); s.Code() != codes.Unavailable || !strings.HasPrefix(s.Message(), notReady) {
		return err
	}
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return err
	}
	if time.Since(r.askedAt) > causeLifetime {
		cause, _ := r.Check(ctx) // Without an answer, the call keeps its own error.
		if ctx.Err() != nil {
			return err
		}
		r.cause, r.askedAt = cause, time.Now()
	}
	if r.cause == "" {
		return err
	}
	return status.Error(codes.Unavailable, notReady+r.cause)
}
