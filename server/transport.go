package server

import (
	"crypto/tls"
	"errors"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"

	"github.com/tenure-dev/tenure/internal/admission"
	"github.com/tenure-dev/tenure/internal/reload"
)

func transportOptions() []grpc.ServerOption {
	return []grpc.ServerOption{
		// Callers may ping every 10 s. The slack is for two pings that the network brings closer together.
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
		// The server pings idle connections, so that a waiter whose host has vanished loses its place in a queue. It also
		// closes each connection after about 2 minutes. The client then resolves the name again, and finds new instances.
		// Open calls keep their old connection, which only TCP's keepalive watches from then on.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 30 * time.Second, Timeout: 15 * time.Second, MaxConnectionAge: 2 * time.Minute}),
		grpc.ConnectionTimeout(5 * time.Second),
		grpc.MaxHeaderListSize(64 << 10),
		// With fixed flow-control windows, gRPC sends no pings to measure the link. A stream's window fits any valid request.
		grpc.StaticStreamWindowSize(2 << 20),
		grpc.StaticConnWindowSize(16 << 20),
		// Reused goroutines need not grow their stacks again. When all are busy or blocked, a call gets a new one.
		grpc.NumStreamWorkers(256),
		admission.Codec(),
	}
}

// credentials secure each new connection with what the files hold at that moment.
func (c TLSConfig) credentials(files *reload.Watcher) (credentials.TransportCredentials, error) {
	if c == (TLSConfig{}) {
		return insecure.NewCredentials(), nil
	}
	if c.CertFile == "" || c.KeyFile == "" {
		return nil, errors.New("TLS for callers needs both --tls-cert and --tls-key")
	}
	certificate, err := files.Certificate("TLS certificate", c.CertFile, c.KeyFile)
	if err != nil {
		return nil, err
	}
	authorities, err := files.Authorities("client authorities", c.ClientCAFile)
	if err != nil {
		return nil, err
	}
	clientAuth := tls.NoClientCert
	if c.ClientCAFile != "" {
		clientAuth = tls.RequireAndVerifyClientCert
	}
	return credentials.NewTLS(&tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		return &tls.Config{
			Certificates: []tls.Certificate{*certificate()},
			ClientAuth:   clientAuth,
			ClientCAs:    authorities(),
			// A resumed session would skip the check of the caller's certificate against the present authorities.
			SessionTicketsDisabled: true,
		}, nil
	}}), nil
}
