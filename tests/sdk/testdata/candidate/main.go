// Candidate stands in the election "boss" until it is killed. Its arguments are a server's address and its own name.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/tenure-dev/tenure/client"
)

func main() {
	c, err := client.New(os.Args[1], client.Config{})
	if err != nil {
		log.Fatal(err)
	}
	options := client.LockOptions{TTL: 6 * time.Second, Metadata: []byte(os.Args[2])}
	log.Fatal(c.RunAsLeader(context.Background(), "boss", options, func(ctx context.Context, fence int64) error {
		fmt.Println("leading", fence)
		<-ctx.Done()
		fmt.Println("deposed", fence, context.Cause(ctx))
		return ctx.Err()
	}))
}
