// Command child stands in for a server in the rig's own tests.
package main

import (
	"context"
	_ "embed"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
)

//go:embed greeting.txt
var greeting string

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	fmt.Print(greeting, os.Getenv("TENURE_INHERITED"), os.Getenv("TENURE_GIVEN"))
	slog.New(slog.NewJSONHandler(os.Stderr, nil)).Info("serving")
	<-ctx.Done()
	os.Exit(3)
}
