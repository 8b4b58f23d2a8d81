package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"
)

// Under make baselines, TENURE_TEST_WRITE names a file that takes the present list.
func TestReleasedCommandsAndFlagsRemain(t *testing.T) {
	present := surface(newRootCommand())
	file := "../../tests/compat/released/api/commands.txt"
	if fresh := os.Getenv("TENURE_TEST_WRITE"); fresh != "" {
		file = fresh
		require.NoError(t, os.WriteFile(file, []byte(strings.Join(present, "\n")+"\n"), 0o644))
	}
	released, err := os.ReadFile(file)
	require.NoError(t, err)
	for line := range strings.SplitSeq(strings.TrimSpace(string(released)), "\n") {
		if !slices.Contains(present, line) {
			t.Errorf("this was released, and is gone or changed (if that is meant, see tests/compat/released/breaks.txt): %s", line)
		}
	}
}

// surface has a line for each thing that a script can rely on. A flag's variable follows from its name. Hidden commands
// are those that the program runs itself.
func surface(cmd *cobra.Command) []string {
	if cmd.Hidden {
		return nil
	}
	path := cmd.CommandPath()
	lines := []string{path}
	for _, alias := range cmd.Aliases {
		lines = append(lines, path+" has the alias "+alias)
	}
	describe := func(flag *pflag.Flag) {
		line := fmt.Sprintf("%s --%s %s", path, flag.Name, flag.Value.Type())
		// A list that is there by default, such as that of the services, may grow.
		if list, ok := flag.Value.(pflag.SliceValue); ok && len(list.GetSlice()) > 0 {
			for _, item := range list.GetSlice() {
				lines = append(lines, fmt.Sprintf("%s, default includes %q", line, item))
			}
		} else {
			lines = append(lines, fmt.Sprintf("%s, default %q", line, flag.DefValue))
		}
		// This changes the command's own line, since a new flag that is required breaks every use.
		if flag.Annotations[cobra.BashCompOneRequiredFlag] != nil {
			lines[0] += " needs --" + flag.Name
		}
		if flag.Shorthand != "" {
			lines = append(lines, fmt.Sprintf("%s -%s is --%s", path, flag.Shorthand, flag.Name))
		}
	}
	cmd.LocalFlags().VisitAll(describe)
	cmd.InheritedFlags().VisitAll(describe)
	for _, child := range cmd.Commands() {
		lines = append(lines, surface(child)...)
	}
	return lines
}
