package client

import (
	"context"
	"fmt"
	"net"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	_ "google.golang.org/grpc/health" // turns on healthCheckConfig
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"
)

// The SDK retries by itself, because a lease's deadline depends on when each attempt was sent.
const serviceConfig = `{"loadBalancingConfig": [{"round_robin": {}}], "healthCheckConfig": {"serviceName": ""}}`

const maxReply = 16 << 20

func dial(address string, config Config, batches *batcher) (*grpc.ClientConn, error) {
	target, options, err := resolve(strings.TrimSpace(address), config)
	if err != nil {
		return nil, err
	}
	sent, err := newHeaders(config)
	if err != nil {
		return nil, err
	}
	transport := insecure.NewCredentials()
	if config.TLS != nil {
		transport = credentials.NewTLS(config.TLS)
	}
	if len(sent) > 0 {
		options = append(options, grpc.WithPerRPCCredentials(sent))
	}
	options = append(options,
		grpc.WithTransportCredentials(transport),
		grpc.WithDisableServiceConfig(),
		grpc.WithDefaultServiceConfig(serviceConfig),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxReply)),
		// Fixed windows save the pings that measure a link.
		grpc.WithStaticStreamWindowSize(2<<20), grpc.WithStaticConnWindowSize(16<<20),
		// Pings are all that tells a long wait from a silent server. Ten seconds is the least that gRPC allows.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 5 * time.Second}),
		// gRPC's own backoff grows to two minutes, in which every lease would lapse.
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
			MinConnectTimeout: 4 * time.Second,
		}),
	)
	options = append(options, config.DialOptions...)
	if config.StatsHandler != nil {
		options = append(options, grpc.WithStatsHandler(callsOnly{config.StatsHandler}))
	}
	channel, err := grpc.NewClient(target, append(options, grpc.WithChainUnaryInterceptor(batches.intercept))...)
	if err != nil {
		return nil, fmt.Errorf("tenure: %w", err)
	}
	return channel, nil
}

// resolve turns an address into a gRPC target, and the resolver that a list needs.
func resolve(address string, config Config) (string, []grpc.DialOption, error) {
	scheme, _, isURL := strings.Cut(address, "://")
	if scheme == "http" || scheme == "https" || strings.HasPrefix(scheme, "redis") && isURL {
		return "", nil, invalid("address", "must be a Tenure server's HOST:PORT, not a "+scheme+" URL")
	}
	if isURL || strings.HasPrefix(address, "unix:") {
		return address, nil, nil
	}
	var servers []resolver.Address
	for part := range strings.SplitSeq(address, ",") {
		server := resolver.Address{Addr: strings.TrimSpace(part)}
		if _, port, err := net.SplitHostPort(server.Addr); err != nil || port == "" {
			return "", nil, invalid("address", fmt.Sprintf("must be HOST:PORT, as in 127.0.0.1:7400, not %q", server.Addr))
		}
		if config.TLS == nil || config.TLS.ServerName == "" {
			server.ServerName = server.Addr // each is verified under its own name
		}
		servers = append(servers, server)
	}
	if len(servers) == 1 {
		return "dns:///" + address, nil, nil
	}
	list := manual.NewBuilderWithScheme("tenure")
	list.InitialState(resolver.State{Addresses: servers})
	return "tenure:///" + servers[0].Addr, []grpc.DialOption{grpc.WithResolvers(list)}, nil
}

// headers go with every call.
type headers map[string]string

func newHeaders(config Config) (headers, error) {
	// A key that was read from a file has a line ending.
	key := strings.TrimSpace(config.APIKey)
	if !printable(key) {
		return nil, invalid("APIKey", "must be printable ASCII")
	}
	if !printable(config.Namespace) {
		return nil, invalid("Namespace", "must be printable ASCII")
	}
	h := headers{}
	if key != "" {
		h["authorization"] = "Bearer " + key
	}
	if config.Namespace != "" {
		h["tenure-namespace"] = config.Namespace
	}
	return h, nil
}

func printable(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
}

func (h headers) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return h, nil
}

// RequireTransportSecurity leaves it to the server to insist on TLS, which a service mesh may provide unseen.
func (headers) RequireTransportSecurity() bool { return false }
