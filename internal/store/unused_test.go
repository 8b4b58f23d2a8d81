package store

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyFunctionsThatNothingNamesAreDropped(t *testing.T) {
	const (
		helper   = "local function helper() return 1 end\n"
		unused   = "local function unused(a)\n  if a then\n\n    return helper()\n  end\nend\n"
		comment  = "-- unused is named only here.\n"
		used     = "local function used()\n  return 2\nend\n"
		lastLine = "return {pcall(used)}\n"
	)
	require.Equal(t, comment+used+lastLine, dropUnusedFunctions(helper+comment+unused+used+lastLine))
}
