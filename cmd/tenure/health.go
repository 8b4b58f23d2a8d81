package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tenure-dev/tenure/client"
)

func newHealthCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "health",
		Short: "Ask once whether a server is up and can use Redis",
		Args:  cobra.NoArgs,
	}
	asJSON := jsonFlag(cmd)
	connected(cmd, retryBriefly, func(ctx context.Context, c *client.Client, _ []string) (err error) {
		if err = c.Health(ctx); *asJSON {
			return cmp.Or(err, printJSON(map[string]bool{"serving": err == nil}))
		}
		if err == nil {
			_, err = fmt.Println("serving")
		}
		return err
	})
	cmd.Flag("retry-for").Hidden = true
	return cmd
}
