package server

import (
	"context"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"
)

const handshakeTimeout = 5 * time.Second

func transportOptions() []grpc.ServerOption {
	return []grpc.ServerOption{
		// Callers may ping every 10 s. The slack is for two pings that the network brings closer together.
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
		// A waiter whose host has vanished must not keep its place in a queue.
		// Clients look for new instances only when a connection ends, hence the age. Open calls outlast it, and are
		// then watched by TCP's keepalive alone.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 30 * time.Second, Timeout: 15 * time.Second, MaxConnectionAge: 2 * time.Minute}),
		grpc.ConnectionTimeout(handshakeTimeout),
		grpc.MaxHeaderListSize(64 << 10),
		// Fixed windows save the pings that measure a link. A stream's holds the largest valid request.
		grpc.StaticStreamWindowSize(2 << 20),
		grpc.StaticConnWindowSize(16 << 20),
		// A worker's stack has already grown. When all are busy or blocked, a call gets a goroutine of its own.
		grpc.NumStreamWorkers(256),
	}
}

// haltingListener closes its newest connections when a drain runs out of time. gRPC's Stop does not, but waits for
// every handshake to finish or time out.
type haltingListener struct {
	net.Listener
	halted context.Context
}

func (l haltingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err == nil {
		forget := context.AfterFunc(l.halted, func() { _ = conn.Close() })
		time.AfterFunc(handshakeTimeout, func() { forget() })
	}
	return conn, err
}
