package client_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/tenure-dev/tenure/client"
)

func ExampleClient_Fetch() {
	c, stop := exampleClient()
	defer stop()
	ctx := context.Background()

	price := "12.00" // in the database
	show := func() {
		value, err := c.Fetch(ctx, "price/981", client.CacheOptions{TTL: time.Hour}, func(context.Context) ([]byte, error) {
			fmt.Println("loading")
			return []byte(price), nil
		})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(string(value))
	}
	show()
	show()

	price = "9.50"
	if err := c.DeleteCacheEntry(ctx, "price/981"); err != nil {
		log.Fatal(err)
	}
	show()
	// Output:
	// loading
	// 12.00
	// 12.00
	// loading
	// 9.50
}
