package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/tenure-dev/tenure/client"
)

func ExampleClient_ConsumeEvents() {
	c, stop := exampleClient()
	defer stop()
	ctx := context.Background()

	if _, err := c.SetEventGroup(ctx, "orders", "mailer", client.EventGroupOptions{}); err != nil {
		log.Fatal(err)
	}
	for _, address := range []string{"ada@example.com", "nobody", "bob@example.com"} {
		if _, err := c.PublishEvent(ctx, "orders", []byte(address), client.PublishEventOptions{}); err != nil {
			log.Fatal(err)
		}
	}

	consuming, finish := context.WithCancel(ctx)
	defer finish()
	err := c.ConsumeEvents(consuming, "orders", "mailer", client.ConsumeEventsOptions{}, func(_ context.Context, event client.Event) error {
		address := string(event.Payload)
		if address == "nobody" {
			return client.Final(errors.New("not an address"))
		}
		fmt.Println("mailed", address)
		if address == "bob@example.com" {
			finish()
		}
		return nil
	})
	if !errors.Is(err, context.Canceled) {
		log.Fatal(err)
	}

	for letter, err := range c.ListDeadEvents(ctx, "orders", "mailer") {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("gave up on %s: %s\n", letter.Payload, letter.Reason)
	}
	// Output:
	// mailed ada@example.com
	// mailed bob@example.com
	// gave up on nobody: not an address
}
