// Package server serves Tenure's primitives over gRPC.
package server

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/lockmgr"
)

// Server is one instance. It holds no durable state, so any number can share a Redis.
type Server struct {
	log   *slog.Logger
	store *store.Store
	locks *lockmgr.Manager
	grpc  *grpc.Server
}

// New connects to Redis, and refuses a deployment that would break Tenure's promises. End the Server with Shutdown.
func New(ctx context.Context, config Config) (*Server, error) {
	s := &Server{log: cmp.Or(config.Logger, slog.Default())}
	c, err := config.Redis.storeConfig(s.log)
	if err != nil {
		return nil, err
	}
	c.ReplayWindow, c.MaxInFlight, c.MaxWaiters = config.ReplayWindow, config.MaxInFlight, config.MaxWaiters
	if s.store, err = store.Open(ctx, c); err != nil {
		return nil, err
	}
	s.locks = lockmgr.New(s.store)
	if err := s.locks.Bridge(ctx, config.Bridges); err != nil {
		s.store.Close()
		return nil, err
	}
	s.grpc = grpc.NewServer(grpc.UnaryInterceptor(s.unary), grpc.StreamInterceptor(s.stream),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}))
	s.registerServices(s.grpc)
	grpc_health_v1.RegisterHealthServer(s.grpc, health.NewServer())
	reflection.Register(s.grpc)
	return s, nil
}

// Serve answers gRPC calls until Shutdown.
func (s *Server) Serve(listener net.Listener) error { return s.grpc.Serve(listener) }

// Shutdown sends waiters to other instances and lets running calls finish, until ctx ends.
func (s *Server) Shutdown(ctx context.Context) error {
	s.store.Drain()
	defer context.AfterFunc(ctx, s.grpc.Stop)()
	s.grpc.GracefulStop()
	s.locks.Close()
	s.store.Close()
	return ctx.Err()
}
