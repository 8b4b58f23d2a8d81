// Package client is the Go SDK for Tenure: fenced locks, leader election, idempotent operations, sessions and one-time
// tokens.
//
// A call that fails for want of a server is repeated, on another one if there is one, and still takes effect once.
// Each error condition has a sentinel for [errors.Is], such as [ErrLockHeld].
package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"os"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/stats"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

const (
	defaultAttemptTimeout = 3 * time.Second
	defaultRetryFor       = 20 * time.Second
	// closeGrace is how long Close lets the withdrawal of cancelled acquires go on.
	closeGrace = time.Second
)

// Config configures a Client. The zero value suits a server without TLS or authentication.
type Config struct {
	// Namespace keeps these names apart from other applications'. The default is the API key's, or else "default".
	Namespace string
	// APIKey is sent with every call. Without TLS it travels in clear.
	APIKey string
	// TLS secures the connections. The default is plain text.
	TLS *tls.Config
	// Owner tells operators who holds a lock. The default is HOST:PID.
	Owner string
	// AttemptTimeout limits one attempt at a call, on top of any wait that the call asks for. The default is 3 s.
	AttemptTimeout time.Duration
	// RetryFor is how long a failing call is repeated. Keep it well under the server's replay window (60 s by
	// default), beyond which a repeat can take effect again. The default is 20 s.
	RetryFor time.Duration
	// DisableBatching makes every call a gRPC call of its own, which a mesh that authorises by method needs. By default
	// calls that come close together share a stream.
	DisableBatching bool
	// StatsHandler, such as otelgrpc's, sees each call, batched or not. One in DialOptions sees only a batch's stream.
	StatsHandler stats.Handler
	// DialOptions follow the SDK's own, and so override them. Unary interceptors see each call, batched or not.
	DialOptions []grpc.DialOption
}

// Client calls a group of Tenure servers. It is safe for concurrent use, and a program needs only one.
type Client struct {
	owner          string
	attemptTimeout time.Duration
	retryFor       time.Duration

	channel *grpc.ClientConn
	batcher *batcher
	conn    grpc.ClientConnInterface // what the stubs call

	locks      tenurev1.LockServiceClient
	operations tenurev1.IdempotencyServiceClient
	sessions   tenurev1.SessionServiceClient
	tokens     tenurev1.TokenServiceClient
	counters   tenurev1.CounterServiceClient
	rateLimits tenurev1.RateLimitServiceClient
	cache      tenurev1.CacheServiceClient
	flags      tenurev1.FlagServiceClient
	ids        tenurev1.IdServiceClient
	presence   tenurev1.PresenceServiceClient
	jobs       tenurev1.JobServiceClient
	boards     tenurev1.LeaderboardServiceClient
	events     tenurev1.EventServiceClient
	uniques    tenurev1.UniqueServiceClient

	flights flights

	open       context.Context // ends when Close begins
	shut       context.CancelFunc
	life       context.Context // ends when the connections close
	end        context.CancelFunc
	closeOnce  sync.Once
	background sync.WaitGroup

	mu      sync.Mutex
	closing bool
	keepers map[*keeper]struct{}
}

// New makes a Client, and does not wait for a connection. The address is HOST:PORT, several of those with commas
// between them, or a gRPC target such as unix:///run/tenure.sock. Calls are spread over all healthy servers, including
// every address of a lone DNS name.
func New(address string, config Config) (*Client, error) {
	if config.AttemptTimeout < 0 || config.RetryFor < 0 {
		return nil, invalid("Config", "cannot have a negative AttemptTimeout or RetryFor")
	}
	batches := &batcher{
		attemptTimeout: cmp.Or(config.AttemptTimeout, defaultAttemptTimeout), disabled: config.DisableBatching, stats: config.StatsHandler,
	}
	channel, err := dial(address, config, batches)
	if err != nil {
		return nil, err
	}
	c := &Client{
		owner:          cmp.Or(config.Owner, defaultOwner()),
		attemptTimeout: batches.attemptTimeout,
		retryFor:       cmp.Or(config.RetryFor, defaultRetryFor),
		channel:        channel,
		batcher:        batches,
		conn:           explainingConn{channel},
		keepers:        map[*keeper]struct{}{},
	}
	c.open, c.shut = context.WithCancel(context.Background())
	c.life, c.end = context.WithCancel(context.Background())
	c.locks = tenurev1.NewLockServiceClient(c.conn)
	c.operations = tenurev1.NewIdempotencyServiceClient(c.conn)
	c.sessions = tenurev1.NewSessionServiceClient(c.conn)
	c.tokens = tenurev1.NewTokenServiceClient(c.conn)
	c.counters = tenurev1.NewCounterServiceClient(c.conn)
	c.rateLimits = tenurev1.NewRateLimitServiceClient(c.conn)
	c.cache = tenurev1.NewCacheServiceClient(c.conn)
	c.flags = tenurev1.NewFlagServiceClient(c.conn)
	c.ids = tenurev1.NewIdServiceClient(c.conn)
	c.presence = tenurev1.NewPresenceServiceClient(c.conn)
	c.jobs = tenurev1.NewJobServiceClient(c.conn)
	c.boards = tenurev1.NewLeaderboardServiceClient(c.conn)
	c.events = tenurev1.NewEventServiceClient(c.conn)
	c.uniques = tenurev1.NewUniqueServiceClient(c.conn)
	return c, nil
}

func defaultOwner() string {
	host, _ := os.Hostname()
	return fmt.Sprintf("%s:%d", host, os.Getpid())
}

// Health reports whether some server is reachable and can reach Redis. It asks once, and needs no API key.
func (c *Client) Health(ctx context.Context) error {
	r := retrier{Client: c}
	reply, err := retry(ctx, &r, func(ctx context.Context, _ time.Duration) (*grpc_health_v1.HealthCheckResponse, error) {
		return grpc_health_v1.NewHealthClient(c.channel).Check(ctx, &grpc_health_v1.HealthCheckRequest{})
	})
	if err == nil && reply.GetStatus() != grpc_health_v1.HealthCheckResponse_SERVING {
		return fmt.Errorf("%w: the server is %s", ErrUnavailable, reply.GetStatus())
	}
	return err
}

// Close ends every call, and the context of every lease and claim, with [ErrClosed]. It releases nothing, because the
// work may not have stopped yet: what is still held lapses after its TTL. No goroutine outlives the Client.
func (c *Client) Close() (err error) {
	c.closeOnce.Do(func() {
		c.mu.Lock()
		keepers := c.keepers
		c.closing, c.keepers = true, nil
		c.mu.Unlock()
		c.shut()
		for k := range keepers {
			k.lose(ErrClosed)
		}
		defer time.AfterFunc(closeGrace, c.end).Stop()
		c.background.Wait()
		c.end()
		err = c.channel.Close()
		c.batcher.wait()
	})
	return err
}

// enter counts work that Close must wait for, and that ends with background.Done. It is refused once Close has begun.
func (c *Client) enter() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closing {
		c.background.Add(1)
	}
	return !c.closing
}
