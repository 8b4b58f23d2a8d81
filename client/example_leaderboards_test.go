package client_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tenure-dev/tenure/client"
)

func ExampleClient_UpdateScore() {
	c, stop := exampleClient()
	defer stop()
	ctx := context.Background()

	for _, winner := range []string{"eve", "bob", "eve", "ada"} {
		if _, _, err := c.UpdateScore(ctx, "cup", winner, 3, client.ScoreOptions{Mode: client.ScoreAdd}); err != nil {
			log.Fatal(err)
		}
	}
	for standing, err := range c.ListStandings(ctx, "cup", 2) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(standing.Rank, standing.Member, standing.Score)
	}
	bob, members, _ := c.GetStanding(ctx, "cup", "bob")
	fmt.Println("bob is", bob.Rank, "of", members)
	// Output:
	// 1 eve 6
	// 2 ada 3
	// bob is 3 of 3
}
