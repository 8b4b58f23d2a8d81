// Command driver is one client of the fault suite. It runs the workloads until SIGTERM, and writes each call to a
// history. It is a process of its own so that it can be paused.
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/tenure-dev/tenure/tests/faults/history"
	"github.com/tenure-dev/tenure/tests/faults/workload"
)

var (
	servers  = flag.String("servers", "", "addresses of the servers, with commas between them")
	path     = flag.String("history", "", "file to append the calls to")
	number   = flag.Int("number", 0, "this client's number")
	seed     = flag.Uint64("seed", 1, "seed of the workloads' choices")
	interval = flag.Duration("interval", 100*time.Millisecond, "time between the starts of two rounds")
	burst    = flag.Int("burst", 1, "number of rounds that start together")
)

func main() {
	flag.Parse()
	file, err := os.OpenFile(*path, os.O_WRONLY|os.O_APPEND, 0)
	check(err)
	// An attempt ends before a server gives up on Redis, so a retry often races with the attempt that it replaces.
	caller, err := workload.Dial(*servers, workload.Options{
		Number: *number, Timeout: 3 * time.Second, AttemptTimeout: time.Second,
		Record: func(c history.Call) { check(history.Write(file, c)) },
	})
	check(err)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	caller.Run(ctx, *seed, *interval, *burst)
	check(caller.Close())
	check(file.Close())
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
