package server

import (
	"google.golang.org/grpc"

	"github.com/tenure-dev/tenure/idempotency"
	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

// registerServices joins each service to its primitive.
func (s *Server) registerServices(r grpc.ServiceRegistrar) {
	tenurev1.RegisterLockServiceServer(r, &lockService{locks: s.locks, log: s.log})
	tenurev1.RegisterIdempotencyServiceServer(r, &idempotencyService{operations: idempotency.New(s.store), log: s.log})
}
