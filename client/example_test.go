package client_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/tenure-dev/tenure/client"
)

func Example() {
	c, stop := exampleClient()
	defer stop()
	ctx := context.Background()

	// Wait for the lock, renew it while the function runs, and release it.
	err := c.WithLock(ctx, "restock/981", client.LockOptions{TTL: 10 * time.Second},
		func(ctx context.Context, fence int64) error {
			return restock(ctx, 981, fence) // ctx ends if the lease is lost
		})
	if err != nil {
		log.Fatal(err)
	}

	// Charge once, however many times and wherever this runs.
	receipt, err := c.Once(ctx, "charge/1042", client.OnceOptions{Fingerprint: []byte("EUR 25.00")},
		func(ctx context.Context, attempt client.Attempt) ([]byte, error) {
			return charge(ctx, attempt.DownstreamKey)
		})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(string(receipt))
	// Output:
	// restocked 981 under a fence: true
	// charged under a key: true
}

func restock(ctx context.Context, item int, fence int64) error {
	fmt.Println("restocked", item, "under a fence:", fence > 0)
	return ctx.Err()
}

func charge(ctx context.Context, idempotencyKey string) ([]byte, error) {
	return fmt.Append(nil, "charged under a key: ", idempotencyKey != ""), ctx.Err()
}
