// Package servertest runs a Tenure server inside a test. It needs no Redis: the embedded store runs the same scripts,
// and TTLs pass in real time.
//
//	func TestRestock(t *testing.T) {
//		c := servertest.New(t)
//		…
//	}
package servertest

import (
	"context"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/tenure-dev/tenure/client"
	"github.com/tenure-dev/tenure/server"
)

// drainTimeout bounds the wait for calls that a test leaves open.
const drainTimeout = time.Second

// New starts an empty server, and returns a client of it. Both end with the test.
func New(t testing.TB) *client.Client {
	t.Helper()
	c, err := client.New(Start(t, server.Config{}), client.Config{})
	if err != nil {
		t.Fatalf("servertest: %v", err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// Start starts a server on a free loopback port, and returns its address, for code that makes its own clients. The
// server ends with the test, and by default logs to it.
func Start(t testing.TB, config server.Config) string {
	t.Helper()
	if config.Logger == nil {
		config.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatalf("servertest: %v", err)
	}
	s, err := server.New(t.Context(), config)
	if err != nil {
		_ = listener.Close()
		t.Fatalf("servertest: %v", err)
	}
	served := make(chan error, 1)
	go func() { served <- s.Serve(listener) }()
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
		defer cancel()
		_ = s.Shutdown(ctx) // Its error only says that calls were cut off.
		if err := <-served; err != nil {
			t.Errorf("servertest: %v", err)
		}
	})
	return listener.Addr().String()
}
