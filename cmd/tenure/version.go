package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

func newVersionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Show this program's version", Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		// The go command stamps the version from the checkout's tag or commit.
		build, _ := debug.ReadBuildInfo()
		platform := runtime.GOOS + "/" + runtime.GOARCH
		if *asJSON {
			return printJSON(map[string]string{"version": build.Main.Version, "go": build.GoVersion, "platform": platform})
		}
		_, err := fmt.Println("tenure", build.Main.Version, build.GoVersion, platform)
		return err
	}
	return cmd
}
