// Package server serves Tenure's primitives over gRPC.
package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"

	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"

	"github.com/tenure-dev/tenure/internal/bridge"
	"github.com/tenure-dev/tenure/internal/doctor"
	"github.com/tenure-dev/tenure/internal/engine"
	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/lockmgr"
	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

// Server is one instance. It holds no durable state, so any number can share a Redis.
type Server struct {
	log    *slog.Logger
	engine *engine.Engine
	store  *store.Store
	locks  *lockmgr.Manager

	recipeStores []*recipeStore
	// gates has the services that do not follow the main Redis. Each says why its calls are refused now, if they are.
	gates map[string]func() error

	grpc    *grpc.Server
	methods map[string]*method // by path
	workers workers
	files   *files
	keys    *keyring
	health  *healthService
	metrics *metrics
	tracer  trace.Tracer // nil turns tracing off

	life       context.Context // ends when the drain begins
	drain      context.CancelFunc
	halted     context.Context // ends when the drain has run out of time
	halt       context.CancelFunc
	background sync.WaitGroup
	shutdown   sync.Once
}

// New connects to Redis, and refuses a deployment that would break Tenure's promises. End the Server with Shutdown.
func New(ctx context.Context, config Config) (*Server, error) {
	s := &Server{log: cmp.Or(config.Logger, slog.Default())}
	s.files = &files{log: s.log}
	if config.TracerProvider != nil {
		s.tracer = config.TracerProvider.Tracer("github.com/tenure-dev/tenure/server")
	}
	if err := config.checkRecipes(); err != nil {
		return nil, err
	}
	transport, err := config.TLS.credentials(s.files)
	if err != nil {
		return nil, err
	}
	if s.keys, err = watchKeys(s.files, config.KeysFile); err != nil {
		return nil, err
	}
	if err := s.openStore(ctx, config); err != nil {
		return nil, err
	}
	s.life, s.drain = context.WithCancel(context.Background())
	s.halted, s.halt = context.WithCancel(context.Background())
	s.assemble(transport, config)
	s.checkRedis(ctx)
	s.background.Go(s.followRedis)
	s.followRecipeStores()
	s.background.Go(func() { s.files.run(s.life) })
	return s, nil
}

func (s *Server) openStore(ctx context.Context, config Config) error {
	c, err := s.configureStore(config.Redis, config)
	if err != nil {
		return err
	}
	if s.engine, err = engine.New(c); err != nil {
		return err
	}
	s.store = s.engine.Store()
	s.locks = lockmgr.New(s.store)
	if err = doctor.Vet(ctx, s.engine, config.Redis.settings(), s.log); err == nil {
		err = s.locks.Bridge(ctx, bridge.New(s.store), config.Bridges)
	}
	if err == nil {
		err = s.openRecipeStores(ctx, config)
	}
	if err != nil {
		s.locks.Close()
		s.closeStores()
	}
	return err
}

// configureStore gives one Redis's store the instance's limits.
func (s *Server) configureStore(redis RedisConfig, config Config) (engine.Config, error) {
	if config.ReplayWindow < 0 || config.MaxInFlight < 0 || config.MaxWaiters < 0 || redis.Timeout < 0 {
		return engine.Config{}, errors.New("ReplayWindow, MaxInFlight, MaxWaiters and Redis.Timeout cannot be negative")
	}
	c, err := redis.watch(s.files)
	c.Store.ReplayWindow, c.MaxInFlight, c.Store.MaxWaiters = config.ReplayWindow, config.MaxInFlight, config.MaxWaiters
	return c, err
}

func (s *Server) assemble(transport credentials.TransportCredentials, config Config) {
	s.health = &healthService{Server: health.NewServer(), draining: s.life}
	s.metrics = s.newMetrics()
	s.grpc = grpc.NewServer(append(transportOptions(),
		grpc.Creds(transport), grpc.UnaryInterceptor(s.unary), grpc.StreamInterceptor(s.stream))...)
	s.workers = startWorkers()
	batches := &batchService{grpc: s.grpc, intercept: s.unary, routes: map[string]route{}, workers: s.workers}
	s.registerServices(batches)
	s.registerRecipes(batches, config.DisabledRecipes)
	if !config.DisableBatching {
		tenurev1.RegisterBatchServiceServer(s.grpc, batches)
	}
	healthv1.RegisterHealthServer(s.grpc, s.health)
	reflection.Register(s.grpc)
	s.describeMethods()
}

// Serve answers gRPC calls on listener, and closes it. It returns nil after Shutdown.
func (s *Server) Serve(listener net.Listener) error {
	err := s.grpc.Serve(haltingListener{listener, s.halted})
	if errors.Is(err, grpc.ErrServerStopped) {
		return nil
	}
	return err
}

// Shutdown sends waiters and watchers to other instances, and lets running calls finish. Leases live in Redis, and are
// not touched. If ctx ends first, the remaining calls are cut off and its error is returned.
func (s *Server) Shutdown(ctx context.Context) (err error) {
	s.shutdown.Do(func() {
		s.health.Shutdown()
		for _, e := range s.engines() {
			e.Store().Drain()
		}
		s.drain()

		closeStore := sync.OnceFunc(s.closeStores)
		inTime := context.AfterFunc(ctx, func() {
			s.halt()
			closeStore()
			s.grpc.Stop()
		})
		s.grpc.GracefulStop()
		s.workers.stop()
		s.background.Wait()
		s.locks.Close()
		if !inTime() {
			err = ctx.Err()
		}
		closeStore()
	})
	return err
}
