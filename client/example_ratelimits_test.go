package client_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/tenure-dev/tenure/client"
)

func ExampleClient_Allow() {
	c, stop := exampleClient()
	defer stop()

	logins := client.RateLimit{Limit: 2, Period: 24 * time.Hour, Algorithm: client.SlidingWindow}
	for range 3 {
		d, err := c.Allow(context.Background(), "login/ada", logins)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(d.Allowed, d.Remaining, d.RetryAfter.Round(time.Hour))
	}
	// Output:
	// true 1 0s
	// true 0 0s
	// false 0 24h0m0s
}

func ExampleClient_Wait() {
	c, stop := exampleClient()
	defer stop()

	// At most 20 mails a second, evenly spaced, however many processes send them.
	for _, to := range []string{"ada", "bob"} {
		if err := c.Wait(context.Background(), "mail", client.RateLimit{Limit: 20, Burst: 1}); err != nil {
			log.Fatal(err)
		}
		fmt.Println("sent to", to)
	}
	// Output:
	// sent to ada
	// sent to bob
}
