package client_test

import (
	"context"
	"log"
	"log/slog"
	"net"

	"github.com/tenure-dev/tenure/client"
	"github.com/tenure-dev/tenure/server"
)

// exampleClient returns a client of an empty server, and the function that ends both.
func exampleClient() (*client.Client, func()) {
	s, err := server.New(context.Background(), server.Config{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	go func() { _ = s.Serve(listener) }()
	c, err := client.New(listener.Addr().String(), client.Config{})
	if err != nil {
		log.Fatal(err)
	}
	return c, func() {
		_ = c.Close()
		_ = s.Shutdown(context.Background())
	}
}
