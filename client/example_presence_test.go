package client_test

import (
	"context"
	"fmt"
	"log"
	"time"
)

func ExampleClient_SendHeartbeat() {
	c, stop := exampleClient()
	defer stop()
	ctx := context.Background()

	for _, user := range []string{"eve", "bob", "ada"} {
		if err := c.SendHeartbeat(ctx, "room/7", user, time.Minute); err != nil {
			log.Fatal(err)
		}
	}
	left, _ := c.EndPresence(ctx, "room/7", "bob")
	online, _ := c.IsOnline(ctx, "room/7", "ada")
	count, _ := c.GetPresenceCount(ctx, "room/7")
	fmt.Println("bob left:", left, "- ada online:", online, "- count:", count)

	for member, err := range c.ListPresence(ctx, "room/7", "") {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(member.Name)
	}
	// Output:
	// bob left: true - ada online: true - count: 2
	// ada
	// eve
}
