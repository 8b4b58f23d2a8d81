package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/tenure-dev/tenure/client"
)

func ExampleClient_Lock() {
	c, stop := exampleClient()
	defer stop()
	ctx := context.Background()

	lease, err := c.Lock(ctx, "restock/981", client.LockOptions{TTL: 10 * time.Second})
	if err != nil {
		log.Fatal(err)
	}
	// Work under lease.Context(), and pass lease.Fence() to whatever the lock protects.
	fmt.Println("held:", lease.Context().Err() == nil)

	if err := lease.Unlock(ctx); err != nil {
		log.Fatal(err)
	}
	fmt.Println("held:", lease.Context().Err() == nil)
	// Output:
	// held: true
	// held: false
}

func ExampleClient_TryLock() {
	c, stop := exampleClient()
	defer stop()

	for range 3 {
		switch _, err := c.TryLock(context.Background(), "exports", client.LockOptions{MaxHolders: 2}); {
		case errors.Is(err, client.ErrLockHeld):
			fmt.Println("full")
		case err != nil:
			log.Fatal(err)
		default:
			fmt.Println("admitted")
		}
	}
	// Output:
	// admitted
	// admitted
	// full
}

func ExampleClient_WithLock() {
	c, stop := exampleClient()
	defer stop()

	var highest int64 // kept by the protected resource
	write := func(_ context.Context, fence int64) error {
		if fence < highest {
			return errors.New("stale fence")
		}
		highest = fence
		return nil
	}
	ctx := context.Background()
	fmt.Println(c.WithLock(ctx, "ledger", client.LockOptions{}, write))
	earlier := highest
	fmt.Println(c.WithLock(ctx, "ledger", client.LockOptions{}, write))
	fmt.Println(write(ctx, earlier))
	// Output:
	// <nil>
	// <nil>
	// stale fence
}

func ExampleClient_LockAll() {
	c, stop := exampleClient()
	defer stop()
	ctx := context.Background()

	accounts, err := c.LockAll(ctx, []string{"account/7", "account/3"}, client.LockOptions{Wait: 5 * time.Second})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(accounts.Fence("account/3") > 0, accounts.Fence("account/7") > 0)
	fmt.Println(accounts.Unlock(ctx))
	// Output:
	// true true
	// <nil>
}

func ExampleClient_RunAsLeader() {
	c, stop := exampleClient()
	defer stop()

	options := client.LockOptions{TTL: 10 * time.Second, Metadata: []byte("scheduler-1")}
	err := c.RunAsLeader(context.Background(), "scheduler", options, func(ctx context.Context, _ int64) error {
		leader, err := c.Leader(ctx, "scheduler")
		if leader != nil {
			fmt.Printf("%s leads\n", leader.Metadata)
		}
		return err // A real leader works until ctx ends. To return sooner is to resign.
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: scheduler-1 leads
}

func ExampleClient_WatchLock() {
	c, stop := exampleClient()
	defer stop()
	ctx := context.Background()
	lease, err := c.Lock(ctx, "deploy", client.LockOptions{Owner: "ci"})
	if err != nil {
		log.Fatal(err)
	}

	for state, err := range c.WatchLock(ctx, "deploy") {
		if err != nil {
			log.Fatal(err)
		}
		if len(state.Holders) == 0 {
			fmt.Println("free")
			break
		}
		fmt.Println("held by", state.Holders[0].Owner)
		_ = lease.Unlock(ctx)
	}
	// Output:
	// held by ci
	// free
}
