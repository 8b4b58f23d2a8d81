// Command user takes and releases a lock, from a module of its own.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/tenure-dev/tenure/client"
)

func main() {
	ctx := context.Background()
	c, err := client.New(os.Getenv("TENURE_SERVER"), client.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	lease, err := c.Lock(ctx, "hello", client.LockOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("holding fence", lease.Fence())
	if err := lease.Unlock(ctx); err != nil {
		log.Fatal(err)
	}
}
