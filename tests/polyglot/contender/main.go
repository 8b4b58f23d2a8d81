// Contender takes turns at a lock until SIGTERM, and writes each turn to a file. Each SDK has such a program.
//
// Usage: contender ADDRESSES LOCK FILE
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/tenure-dev/tenure/client"
)

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: contender ADDRESSES LOCK FILE")
	}
	if err := contend(os.Args[1], os.Args[2], os.Args[3]); err != nil {
		log.Fatal(err)
	}
}

func contend(addresses, name, path string) (err error) {
	running, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	c, err := client.New(addresses, client.Config{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Close()) }()
	turns, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, turns.Close()) }()

	for err == nil && running.Err() == nil {
		err = c.WithLock(context.Background(), name, client.LockOptions{TTL: 10 * time.Second},
			func(_ context.Context, fence int64) error {
				_, entered := fmt.Fprintln(turns, "enter go", fence)
				time.Sleep(2 * time.Millisecond)
				_, left := fmt.Fprintln(turns, "leave go", fence)
				return errors.Join(entered, left)
			})
	}
	return err
}
