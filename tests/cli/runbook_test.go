package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/client"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

// onCall follows docs/runbook.md block by block, in a folder with the two files that the page names.
type onCall struct {
	t            *testing.T
	dir, address string
	setUp        string
	blocks       []string
	fence        string // as read from a reply, for the page's example
}

func newOnCall(t *testing.T, s secured) *onCall {
	page, err := os.ReadFile(filepath.Join(rig.Root(t), "docs", "runbook.md"))
	require.NoError(t, err)
	o := &onCall{t: t, dir: t.TempDir(), address: s.Addr}
	for _, block := range regexp.MustCompile("(?s)```sh\r?\n(.*?)```").FindAllSubmatch(page, -1) {
		o.blocks = append(o.blocks, string(block[1]))
	}
	o.setUp, o.blocks = o.blocks[0], o.blocks[1:]
	require.NoError(t, os.Symlink(s.ca.CertFile, filepath.Join(o.dir, "ca.pem")))
	require.NoError(t, os.Symlink(writeFile(t, s.operatorKey+"\n"), filepath.Join(o.dir, "oncall.key")))
	return o
}

// start runs the next block, which must be about the given method.
func (o *onCall) start(method string) *rig.Process {
	o.t.Helper()
	require.NotEmpty(o.t, o.blocks)
	require.Contains(o.t, o.blocks[0], method)
	script := strings.NewReplacer("tenure.example.com:7400", o.address, "1798230000000000", o.fence).Replace(o.setUp + o.blocks[0])
	o.blocks = o.blocks[1:]
	path := "PATH=" + filepath.Dir(rig.Tool(o.t, "grpcurl")) + ":" + os.Getenv("PATH")
	return rig.StartProcess(o.t, rig.ProcessOptions{Binary: "sh", Args: []string{"-euc", script}, Dir: o.dir, Env: []string{path}})
}

func (o *onCall) run(method string) string {
	o.t.Helper()
	p := o.start(method)
	require.Equal(o.t, 0, p.Wait(), p.Output())
	return p.Stdout()
}

func TestRunbook(t *testing.T) {
	t.Parallel()
	ca := rig.NewCA(t)
	s := secure(t, ca)
	app := suite.Connect(t, s.Addr, client.Config{APIKey: s.appKey, TLS: ca.ClientConfig()})
	o := newOnCall(t, s)

	assert.Contains(t, o.run("Health/Check"), `"SERVING"`)
	freeAStuckLock(t, o, app)
	rerunAnOperation(t, o, app)
	lockOutAnAccount(t, o, app)

	assert.Empty(t, o.blocks, "the page has steps that were not run")
	assert.Contains(t, s.WaitLine("stuck since 03:10"), "oncall")
	assert.Contains(t, s.WaitLine("charge/1042"), "oncall")
}

func freeAStuckLock(t *testing.T, o *onCall, app *client.Client) {
	stuck, err := app.Lock(t.Context(), "restock/981", client.LockOptions{Owner: "worker-3", TTL: time.Hour})
	require.NoError(t, err)
	assert.Contains(t, o.run("ListLocks"), `"restock/981"`)
	state := o.run("GetLock")
	require.Contains(t, state, `"worker-3"`)
	o.fence = regexp.MustCompile(`"fence": "(\d+)"`).FindStringSubmatch(state)[1]
	assert.Equal(t, fmt.Sprint(stuck.Fence()), o.fence)

	assert.Contains(t, o.run("RevokeLock"), `"revoked": true`)
	watch := o.start("WatchLock") // It ends with the server.
	watch.WaitLine(`"revoked": true`)
	_, err = app.TryLock(t.Context(), "restock/981", client.LockOptions{})
	require.ErrorIs(t, err, client.ErrLockHeld)

	assert.Contains(t, o.run(`"force": true`), `"revoked": true`)
	_, err = app.TryLock(t.Context(), "restock/981", client.LockOptions{Owner: "worker-4"})
	require.NoError(t, err)
	watch.WaitLine(`"worker-4"`)
}

func rerunAnOperation(t *testing.T, o *onCall, app *client.Client) {
	runs := 0
	charge := func() {
		_, err := app.Once(t.Context(), "charge/1042", client.OnceOptions{}, func(context.Context, client.Attempt) ([]byte, error) {
			runs++
			return []byte("ok"), nil
		})
		require.NoError(t, err)
	}
	charge()
	assert.Regexp(t, `(?s)"operations".*"charge/1042".*"operation".*OPERATION_STATE_COMPLETED.*"b2s="`, o.run("GetOperation"))
	assert.Contains(t, o.run("DeleteOperation"), `"deleted": true`)
	charge()
	assert.Equal(t, 2, runs)
}

func lockOutAnAccount(t *testing.T, o *onCall, app *client.Client) {
	cookie, session, err := app.CreateSession(t.Context(), client.SessionOptions{Subject: "user-7"})
	require.NoError(t, err)
	link, err := app.IssueToken(t.Context(), "password-reset", client.TokenOptions{Subject: "user-7"})
	require.NoError(t, err)

	assert.Contains(t, o.run("RevokeAllSessions"), session.ID)
	_, err = app.GetSession(t.Context(), cookie)
	assert.ErrorIs(t, err, client.ErrSessionNotFound)
	_, err = app.ConsumeToken(t.Context(), "password-reset", link)
	assert.ErrorIs(t, err, client.ErrTokenNotFound)
}
