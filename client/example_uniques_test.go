package client_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/tenure-dev/tenure/client"
)

func ExampleClient_GetUniqueCount() {
	c, stop := exampleClient()
	defer stop()
	ctx, today := context.Background(), time.Now()

	visit := func(site string, day time.Time, users ...string) {
		if err := c.AddUniques(ctx, site, users, client.AddUniquesOptions{Day: day}); err != nil {
			log.Fatal(err)
		}
	}
	visit("web", today.Add(-24*time.Hour), "ada", "bob")
	visit("web", today, "ada")
	visit("app", today, "ada", "eve")

	webToday, _ := c.GetUniqueCount(ctx, []string{"web"}, today)
	allWeek, _ := c.GetUniqueCount(ctx, []string{"web", "app"}, client.DaysUntil(today, 7)...)
	fmt.Println("on the web today:", webToday, "- anywhere this week:", allWeek)
	// Output:
	// on the web today: 1 - anywhere this week: 3
}
