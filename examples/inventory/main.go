// Inventory is a worker that restocks an item in SQLite, under a Tenure lock. Several can run at once, and the count
// stays exact even if one is frozen past its lease, because the table refuses a stale fence.
//
//	go run ./cmd/tenure serve
//	go run -C examples ./inventory -restocks 1 -confirm   # press Ctrl-Z at the prompt
//	go run -C examples ./inventory                        # takes over once that lease has lapsed
//	fg                                                 # press Enter: the late write is refused, and done afresh
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"time"

	"github.com/tenure-dev/tenure/client"
)

var (
	address  = flag.String("server", "127.0.0.1:7400", "Tenure's `addresses`, with commas between them")
	database = flag.String("db", "inventory.db", "the SQLite `file`")
	item     = flag.String("item", "981", "the item to restock")
	restocks = flag.Int("restocks", 100, "how many times to add one")
	ttl      = flag.Duration("ttl", 2*time.Second, "the lease's TTL")
	confirm  = flag.Bool("confirm", false, "wait for Enter between each read and its write")
)

func main() {
	flag.Parse()
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	c, err := client.New(*address, client.Config{})
	if err != nil {
		return err
	}
	defer c.Close()
	stock, err := openStock(*database, *item)
	if err != nil {
		return err
	}
	defer stock.db.Close()

	for done := 0; done < *restocks; {
		switch err := restock(ctx, c, stock); {
		case err == nil:
			done++
		case errors.Is(err, errStaleFence), errors.Is(err, client.ErrLeaseLost):
			fmt.Println("refused:", err)
		default:
			return err
		}
	}
	return nil
}

// restock adds one by a read and a write, which would lose updates without the lock. Whether it happened is for the
// table to say, so a lease that is lost after the write is no error.
func restock(ctx context.Context, c *client.Client, stock *stock) error {
	lease, err := c.Lock(ctx, "restock/"+stock.item, client.LockOptions{TTL: *ttl})
	if err != nil {
		return err
	}
	defer lease.Unlock(ctx) //nolint:errcheck // see above

	quantity, err := stock.read(ctx, lease.Fence())
	if err != nil {
		return err
	}
	if *confirm {
		fmt.Printf("read %d with fence %d; press Enter to write\n", quantity, lease.Fence())
		_, _ = fmt.Scanln()
	}
	// Long work should stop with lease.Context(). But a process can freeze just after it has checked that, so this
	// example checks nothing, and shows that the fence alone is enough.
	if err := stock.write(ctx, lease.Fence(), quantity+1); err != nil {
		return err
	}
	fmt.Printf("wrote %d with fence %d\n", quantity+1, lease.Fence())
	return nil
}
