package main

import (
	"context"
	"net"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tenure-dev/tenure/server"
)

func newServeCommand() *cobra.Command {
	var o serveOptions
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a server",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := o.complete(); err != nil {
				return usageError(err)
			}
			return o.serve(cmd.Context())
		},
	}
	o.addFlags(cmd.Flags())
	return cmd
}

func (o *serveOptions) serve(ctx context.Context) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	s, err := server.New(ctx, o.Config)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", o.listen)
	if err != nil {
		return err
	}
	go func() { _ = s.Serve(listener) }()
	o.Logger.Info("serving", "listen", listener.Addr().String())
	<-ctx.Done()
	drain, cancel := context.WithTimeout(context.Background(), o.drainTimeout)
	defer cancel()
	_ = s.Shutdown(drain)
	return nil
}
