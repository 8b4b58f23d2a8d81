// Package store runs Tenure's scripts on Redis. It owns what every primitive shares: connections, key names,
// pipelining, receipts, replica acknowledgement and wake-ups.
package store

import (
	"cmp"
	"context"
	"crypto/tls"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

// The values that zero fields of Config stand for.
const (
	DefaultTimeout      = 1500 * time.Millisecond
	DefaultReplayWindow = time.Minute
	DefaultMaxInFlight  = 4096
	DefaultMaxWaiters   = 100_000
)

// Config says which Redis to use, and how.
type Config struct {
	// URL names the Redis deployment. Empty starts the embedded store.
	URL string
	// TLS, if set, adjusts the TLS settings of a rediss URL.
	TLS func(*tls.Config)
	// Password, if set, gives the data nodes' password for each new connection, in place of the URL's.
	Password func() string
	// MinReplicas is how many replicas must hold an answer's state before it is given. Nil refuses a Redis that has
	// replicas, so that nobody accepts the risk of 0 without choosing it.
	MinReplicas *int
	// AllowEviction accepts a Redis whose maxmemory-policy can remove live records.
	AllowEviction bool
	// Timeout bounds one round trip. Replicas get half of it to acknowledge.
	Timeout time.Duration
	// ReplayWindow is how long a receipt lives.
	ReplayWindow time.Duration
	// MaxInFlight bounds the scripts that wait for one primary.
	MaxInFlight int
	// MaxWaiters bounds the calls that are blocked on a wake-up.
	MaxWaiters int
	// Logger defaults to slog.Default.
	Logger *slog.Logger
}

// Store is a Redis deployment. It is safe for concurrent use.
type Store struct {
	config      Config
	minReplicas int
	receiptLife int64 // the replay window in ms

	// client is the library's view of the whole deployment. Scripts do not run through it, but through nodes.
	client   redis.UniversalClient
	single   *node     // the one primary, unless this is a Cluster
	cluster  *cluster  // nil unless this is a Cluster
	embedded *embedded // nil on real Redis

	hints    hints
	draining chan struct{}
	drain    sync.Once

	life    context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup

	replays, failures atomic.Int64
}

// Open connects to Redis, and refuses a deployment that would break Tenure's promises.
func Open(ctx context.Context, config Config) (*Store, error) {
	s, err := Connect(config)
	if err != nil {
		return nil, err
	}
	if err := s.Vet(ctx); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Connect is Open without any check of the deployment.
func Connect(config Config) (*Store, error) {
	config.Timeout = cmp.Or(config.Timeout, DefaultTimeout)
	config.ReplayWindow = cmp.Or(config.ReplayWindow, DefaultReplayWindow)
	config.MaxInFlight = cmp.Or(config.MaxInFlight, DefaultMaxInFlight)
	config.MaxWaiters = cmp.Or(config.MaxWaiters, DefaultMaxWaiters)
	config.Logger = cmp.Or(config.Logger, slog.Default())

	s := &Store{config: config, receiptLife: config.ReplayWindow.Milliseconds(), draining: make(chan struct{})}
	if config.MinReplicas != nil {
		s.minReplicas = *config.MinReplicas
	}
	s.hints.listeners = map[string]*Listener{}
	s.life, s.stop = context.WithCancel(context.Background())
	if err := s.connect(); err != nil {
		s.stop()
		return nil, err
	}
	return s, nil
}

// Drain ends every wait for a wake-up, now and later, with ErrDraining. Scripts still run.
func (s *Store) Drain() {
	s.drain.Do(func() { close(s.draining) })
}

// Close ends all calls and connections, and waits for the store's goroutines.
func (s *Store) Close() {
	s.Drain()
	s.stop()
	if s.cluster != nil {
		s.cluster.close()
	}
	_ = s.client.Close() // It fails only when it is already closed.
	s.workers.Wait()
	if s.embedded != nil {
		s.embedded.server.Close()
	}
}

// sleep reports whether the store is still open after d.
func (s *Store) sleep(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-s.life.Done():
		return false
	}
}

// ReplayWindow is how long a repeated request is recognised.
func (s *Store) ReplayWindow() time.Duration { return s.config.ReplayWindow }

// Stats are the store's figures for metrics.
type Stats struct {
	Replays  int64 // answers given from a receipt, ever
	Failures int64 // sends of a script that failed, ever
}

// Stats reads the present figures.
func (s *Store) Stats() Stats {
	return Stats{Replays: s.replays.Load(), Failures: s.failures.Load()}
}
