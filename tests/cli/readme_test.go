package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

func TestReadmeCallsWorkAsPasted(t *testing.T) {
	t.Parallel()
	readme, err := os.ReadFile(filepath.Join(rig.Root(t), "README.md"))
	require.NoError(t, err)
	calls := regexp.MustCompile(`(?m)^grpcurl .*$`).FindAllString(string(readme), -1)
	answers := []string{`"fence"`, `"claimId"`, `"sessionId"`, `"token"`}
	require.Len(t, calls, len(answers))

	address := suite.StartServer(t).Addr
	path := "PATH=" + filepath.Dir(rig.Tool(t, "grpcurl")) + string(os.PathListSeparator) + os.Getenv("PATH")
	for i, call := range calls {
		shell := rig.StartProcess(t, rig.ProcessOptions{
			Binary: rig.Tool(t, "sh"), Args: []string{"-c", strings.Replace(call, "127.0.0.1:7400", address, 1)}, Env: []string{path},
		})
		require.Zero(t, shell.Wait(), shell.Output())
		assert.Contains(t, shell.Stdout(), answers[i])
	}
}
