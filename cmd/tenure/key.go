package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tenure-dev/tenure/internal/auth"
)

func newKeyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "key", Short: "Make API keys"}
	cmd.AddCommand(newKeyNewCommand())
	return cmd
}

func newKeyNewCommand() *cobra.Command {
	var (
		path string
		key  auth.KeySpec
	)
	cmd := &cobra.Command{
		Use:   "new NAME",
		Short: "Make an API key, and add its hash to a key file",
		Long: "Make an API key, and add its hash to a key file. The key goes to standard output, and is stored nowhere.\n" +
			"Servers take up the change within about a second. To revoke the key, delete its line.",
		Example: "  tenure key new billing --keys-file keys --namespace shop --services locks,idempotency > billing.key\n" +
			"  tenure key new oncall --keys-file keys --operator > oncall.key",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if path == "" {
				return usageError(errors.New("--keys-file is required"))
			}
			key.Name = args[0]
			secret, err := auth.AddKey(path, key)
			if err != nil {
				return err
			}
			cmd.PrintErrf("Added %s to %s. The key cannot be shown again.\n", key.Name, path)
			_, err = fmt.Fprintln(cmd.OutOrStdout(), secret)
			return err
		},
	}
	f := cmd.Flags()
	f.StringVar(&path, "keys-file", "", "`file` to add to; it is created if need be")
	f.StringVar(&key.Namespace, "namespace", "default", "the `namespace` that the key reaches")
	f.StringSliceVar(&key.Services, "services", auth.ServiceNames(), "the `services` that the key may call")
	f.BoolVar(&key.Operator, "operator", false, "also allow listing, revoking locks, deleting operations, profiling and every namespace")
	return cmd
}
