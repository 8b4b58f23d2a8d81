// Command bystander holds 100 leases of 2 s through the Go SDK, until SIGTERM. It then prints how many it lost, and the
// time of its slowest renewal in microseconds.
//
// It is a process of its own, since a flood's thousands of goroutines would delay its renewals before any server saw them.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/tenure-dev/tenure/client"
	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

const leaseCount, ttl = 100, 2 * time.Second

func main() {
	server, key := flag.String("server", "", "the server's address"), flag.String("key", "", "an API key")
	flag.Parse()
	if err := run(*server, *key); err != nil {
		log.Fatal(err)
	}
}

func run(server, key string) error {
	running, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	var renewals stopwatch
	sdk, err := client.New(server, client.Config{
		Namespace: "bystanders", APIKey: key, DialOptions: []grpc.DialOption{grpc.WithChainUnaryInterceptor(renewals.time)},
	})
	if err != nil {
		return err
	}
	defer sdk.Close()

	leases := make([]*client.Lease, leaseCount)
	var calls errgroup.Group
	for i := range leases {
		calls.Go(func() (err error) {
			leases[i], err = sdk.TryLock(running, fmt.Sprint(server, "/", i), client.LockOptions{TTL: ttl})
			return err
		})
	}
	if err := calls.Wait(); err != nil {
		return err
	}
	fmt.Println("holding")
	<-running.Done()

	// Unlock tells of a loss that the SDK has seen, and of one that only Redis knows.
	var lost atomic.Int64
	for _, lease := range leases {
		calls.Go(func() error {
			err := lease.Unlock(context.Background())
			if errors.Is(err, client.ErrLeaseLost) {
				lost.Add(1)
				return nil
			}
			return err
		})
	}
	if err := calls.Wait(); err != nil {
		return err
	}
	fmt.Println("result", lost.Load(), renewals.longest().Microseconds())
	return nil
}

// stopwatch keeps the time of the slowest renewal.
type stopwatch struct {
	mu      sync.Mutex
	slowest time.Duration
}

func (s *stopwatch) time(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn,
	invoke grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	began := time.Now()
	err := invoke(ctx, method, request, reply, conn, options...)
	if method == tenurev1.LockService_RenewLock_FullMethodName {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.slowest = max(s.slowest, time.Since(began))
	}
	return err
}

func (s *stopwatch) longest() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.slowest
}
