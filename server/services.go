package server

import (
	"google.golang.org/grpc"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

// registerServices joins each service to its primitive.
func (s *Server) registerServices(r grpc.ServiceRegistrar) {
	tenurev1.RegisterLockServiceServer(r, &lockService{locks: s.locks, log: s.log})
}
