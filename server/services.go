package server

import (
	"google.golang.org/grpc"

	"github.com/tenure-dev/tenure/idempotency"
	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/session"
	"github.com/tenure-dev/tenure/tokens"
)

// registerServices joins each service to its primitive.
func (s *Server) registerServices(r grpc.ServiceRegistrar) {
	tenurev1.RegisterLockServiceServer(r, &lockService{locks: s.locks, log: s.log})
	tenurev1.RegisterIdempotencyServiceServer(r, &idempotencyService{operations: idempotency.New(s.store), log: s.log})
	tenurev1.RegisterSessionServiceServer(r, &sessionService{sessions: session.New(s.store)})
	tenurev1.RegisterTokenServiceServer(r, &tokenService{tokens: tokens.New(s.store)})
}
