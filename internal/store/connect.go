package store

import (
	"context"
	"crypto/tls"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// The library logs every failed dial to standard error. The same errors reach callers and the health check.
func init() { logging.Disable() }

const (
	// The library stops dialling for a second once this many dials have failed. Connections are made only as needed,
	// so a large pool costs nothing and keeps that pause out of a failover.
	poolSize = 1024
	// A paused node must not hold up the search for its successor.
	discoveryTimeout = 400 * time.Millisecond
)

var errBadURL = errors.New("the Redis URL does not parse: it should look like redis://USER:PASSWORD@HOST:PORT/DB, " +
	"with special characters in the password percent-encoded, and only known options after a question mark")

// connect makes the clients for the configured URL. It dials nothing.
func (s *Store) connect() error {
	if s.config.URL == "" {
		return s.connectEmbedded()
	}
	// The parsers quote what they cannot read, and a mistyped password can end up in any part of a URL. So none of
	// their errors is passed on.
	u, err := url.Parse(strings.TrimSpace(s.config.URL))
	if err != nil {
		return errBadURL
	}
	scheme, topology, _ := strings.Cut(u.Scheme, "+")
	u.Scheme = scheme
	if s.config.TLS != nil && scheme != "rediss" {
		return errors.New("TLS files for Redis need a URL that begins with rediss")
	}
	tcp := scheme == "redis" || scheme == "rediss"
	switch {
	case (tcp || scheme == "unix") && !whole(u, topology):
		return errBadURL
	case topology == "" && (tcp || scheme == "unix"):
		return s.connectSingle(u.String())
	case topology == "sentinel" && tcp:
		return s.connectSentinel(u.String())
	case topology == "cluster" && tcp:
		return s.connectCluster(u.String())
	}
	return errors.New("the Redis URL must begin with redis://, rediss://, unix://, redis+sentinel://, " +
		"rediss+sentinel://, redis+cluster:// or rediss+cluster://")
}

// whole reports whether the library will use all of a URL. It drops these parts in silence, and would then dial
// localhost, another database, or a piece of the password.
func whole(u *url.URL, topology string) bool {
	_, err := url.ParseQuery(u.RawQuery)
	return err == nil && u.Fragment == "" && u.Opaque == "" && (u.Host == "") == (u.Scheme == "unix") &&
		(topology != "cluster" || u.Path == "" || u.Path == "/" || u.Path == "/0")
}

func (s *Store) connectSingle(address string) error {
	options, err := redis.ParseURL(address)
	if err != nil {
		return errBadURL
	}
	s.secure(options.TLSConfig)
	s.useSingle(redis.NewClient(s.tune(options)))
	return nil
}

func (s *Store) useSingle(client *redis.Client) {
	s.client = client
	s.single = s.startNode(client)
}

func (s *Store) connectSentinel(address string) error {
	o, err := redis.ParseFailoverURL(address)
	if err != nil {
		return errBadURL
	}
	if o.MasterName == "" {
		return errors.New("a Sentinel URL needs ?master_name=NAME")
	}
	if s.config.MinReplicas == nil {
		return ErrChooseReplicas
	}
	// The primary can be any host, so each is verified by the name that it is dialled at.
	if o.TLSConfig != nil {
		o.TLSConfig.ServerName = ""
	}
	s.secure(o.TLSConfig)
	o.ReplicaOnly, o.RouteByLatency, o.RouteRandomly = false, false, false
	o.MaxRetries, o.DialerRetries, o.PoolSize, o.PipelinePoolSize = -1, 1, poolSize, -1
	o.DialTimeout, o.ReadTimeout, o.WriteTimeout = s.config.Timeout, discoveryTimeout, discoveryTimeout
	o.Protocol, o.DisableIdentity, o.ContextTimeoutEnabled = 2, true, true
	if s.config.Password != nil {
		o.CredentialsProvider = s.credentials(o.Username)
	}
	// The sentinels keep the short time-out, and the primary gets the full one.
	s.useSingle(redis.NewFailoverClient(o).WithTimeout(s.config.Timeout))
	return nil
}

func (s *Store) connectCluster(address string) error {
	o, err := redis.ParseClusterURL(address)
	if err != nil {
		return errBadURL
	}
	s.secure(o.TLSConfig)
	o.ReadOnly, o.RouteByLatency, o.RouteRandomly = false, false, false
	o.MaxRetries, o.DialerRetries, o.ClusterStateReloadInterval = -1, 1, time.Second
	o.DialTimeout, o.ReadTimeout, o.WriteTimeout = discoveryTimeout, discoveryTimeout, discoveryTimeout
	o.Protocol, o.DisableIdentity, o.ContextTimeoutEnabled = 2, true, true
	o.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	if s.config.Password != nil {
		o.CredentialsProvider = s.credentials(o.Username)
	}
	directory := redis.NewClusterClient(o)
	directory.OnNewNode(func(client *redis.Client) { client.AddHook(slotsWhenFailed{}) })
	s.client = directory
	s.cluster = &cluster{directory: directory, nodes: map[string]*node{}, start: func(address string) *node {
		options := &redis.Options{Addr: address, Username: o.Username, Password: o.Password, TLSConfig: o.TLSConfig}
		return s.startNode(redis.NewClient(s.tune(options)))
	}}
	s.workers.Go(s.watchCluster)
	return nil
}

// tune overrides the options that correctness depends on. Above all the library must never resend by itself: Run
// decides that, and tells its caller.
func (s *Store) tune(o *redis.Options) *redis.Options {
	o.MaxRetries, o.DialerRetries, o.PoolSize, o.PipelinePoolSize = -1, 1, poolSize, -1
	o.DialTimeout, o.ReadTimeout, o.WriteTimeout = s.config.Timeout, s.config.Timeout, s.config.Timeout
	o.Protocol, o.DisableIdentity, o.ContextTimeoutEnabled = 2, true, true
	o.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	if s.config.Password != nil {
		o.CredentialsProvider = s.credentials(o.Username)
	}
	return o
}

func (s *Store) credentials(username string) func() (string, string) {
	return func() (string, string) { return username, s.config.Password() }
}

func (s *Store) secure(config *tls.Config) {
	if s.config.TLS != nil {
		s.config.TLS(config)
	}
}

// WithClient lends the library's client to code that speaks to Redis by itself. Such commands get no pipelining,
// resending or replica acknowledgement. Errors from Redis come back as Run would give them.
func (s *Store) WithClient(ctx context.Context, use func(context.Context, redis.Scripter) error) error {
	if s.embedded != nil {
		defer s.embedded.advance()()
	}
	err := use(ctx, s.client)
	if err == nil || ctx.Err() != nil {
		return err
	}
	return s.explain(err)
}
