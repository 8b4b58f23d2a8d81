package client_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tenure-dev/tenure/client"
)

func ExampleClient_Sequence() {
	c, stop := exampleClient()
	defer stop()

	orders := c.Sequence("orders", client.SequenceOptions{AtLeast: 1_000_000})
	for range 2 {
		id, err := orders.Next(context.Background())
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(id, client.Base62(id, 6))
	}
	// Output:
	// 1000000 004C92
	// 1000001 004C93
}

func ExampleClient_ShortCodes() {
	c, stop := exampleClient()
	defer stop()

	links := c.ShortCodes("links", client.ShortCodeOptions{Length: 7})
	code, err := links.Next(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(code), "random characters")
	// Output: 7 random characters
}
