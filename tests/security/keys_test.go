package security_test

import (
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/tenure-dev/tenure/client"
	"github.com/tenure-dev/tenure/internal/auth"
	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

func keyNew(t *testing.T, args ...string) *rig.Process {
	t.Helper()
	p := rig.StartProcess(t, rig.ProcessOptions{Binary: rig.Build(t, "./cmd/tenure"), Args: append([]string{"key", "new"}, args...)})
	p.Wait()
	return p
}

func TestKeyNewMakesAKeyThatARunningServerTakesUp(t *testing.T) {
	t.Parallel()
	keys := newKeyFile(t)
	first := keyNew(t, "billing", keys.flag(), "--namespace=shop", "--services=locks, tokens")
	require.Zero(t, first.Wait(), first.Output())
	require.Regexp(t, `^tenure_[\w-]{43}\n$`, first.Stdout())
	key := strings.TrimSpace(first.Stdout())
	require.Regexp(t, `^#.*\nbilling shop locks,tokens sha256:[0-9a-f]{64}\n$`, read(t, keys))
	info, err := os.Stat(string(keys))
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o600), info.Mode())

	s := suite.StartServer(t, keys.flag())
	stubs := suite.Dial(t, s.Addr, "shop")
	require.NoError(t, getLock(as(t, key), stubs))

	second := strings.TrimSpace(keyNew(t, "oncall", keys.flag(), "--operator").Stdout())
	s.WaitLine("reloaded API keys")
	require.NoError(t, getLock(as(t, second), stubs))
	require.NoError(t, getLock(as(t, key), stubs))
}

func TestKeyNewRefusesBadInputAndLeavesTheFile(t *testing.T) {
	t.Parallel()
	keys := newKeyFile(t)
	keys.add(t, auth.KeySpec{Name: "taken", Namespace: "shop"})
	before := read(t, keys)
	for cause, args := range map[string][]string{
		`already has a key named "taken"`: {"taken", keys.flag()},
		"the name must be":                {"two\nlines", keys.flag()},
		"namespace must be":               {"a", keys.flag(), "--namespace=a b"},
		`no service "lock"`:               {"a", keys.flag(), "--services=lock"},
		`no service "operator"`:           {"a", keys.flag(), "--services=operator"},
		"at least one service":            {"a", keys.flag(), "--services="},
		"--keys-file is required":         {"a"},
		"line 1":                          {"a", "--keys-file", newFile(t, "some other file\n")},
	} {
		p := keyNew(t, args...)
		assert.NotZero(t, p.Wait(), cause)
		assert.Contains(t, p.Stderr(), cause)
		assert.Empty(t, p.Stdout(), cause)
	}
	require.Equal(t, before, read(t, keys))
}

func watch(t *testing.T, stubs *suite.Stubs, key string) grpc.ServerStreamingClient[tenurev1.WatchLockResponse] {
	t.Helper()
	stream, err := stubs.Locks.WatchLock(as(t, key), &tenurev1.WatchLockRequest{Name: "a"})
	require.NoError(t, err)
	_, err = stream.Recv()
	require.NoError(t, err)
	return stream
}

func TestRemovingAKeyEndsItsStreamsAndNoOthers(t *testing.T) {
	t.Parallel()
	keys := newKeyFile(t)
	kept := keys.add(t, auth.KeySpec{Name: "kept", Namespace: "shop"})
	removed := keys.add(t, auth.KeySpec{Name: "removed", Namespace: "shop"})
	moved := keys.add(t, auth.KeySpec{Name: "moved", Namespace: "shop"})
	stubs := suite.Dial(t, suite.StartServer(t, keys.flag()).Addr, "")
	keptWatch, removedWatch, movedWatch := watch(t, stubs, kept), watch(t, stubs, removed), watch(t, stubs, moved)
	batch, err := tenurev1.NewBatchServiceClient(stubs.Conn).Batch(as(t, removed))
	require.NoError(t, err)
	require.NoError(t, batch.Send(batchOf(t, tenurev1.LockService_GetLock_FullMethodName, &tenurev1.GetLockRequest{Name: "a"})))
	_, err = batch.Recv()
	require.NoError(t, err)

	text := regexp.MustCompile(`removed .*\n`).ReplaceAllString(read(t, keys), "")
	write(t, keys, strings.Replace(text, "moved shop", "moved elsewhere", 1))

	_, err = removedWatch.Recv()
	requireUnauthenticated(t, err)
	_, err = batch.Recv()
	requireUnauthenticated(t, err)
	requireUnauthenticated(t, getLock(as(t, removed), stubs))
	_, err = movedWatch.Recv()
	suite.RequireReason(t, err, codes.Unavailable, tenurev1.ErrorReason_ERROR_REASON_DRAINING)
	requireDenied(t, getLock(as(t, moved, "tenure-namespace", "shop"), stubs))

	_, err = stubs.Locks.AcquireLock(as(t, kept), &tenurev1.AcquireLockRequest{Name: "a", Ttl: durationpb.New(time.Hour)})
	require.NoError(t, err)
	change, err := keptWatch.Recv()
	require.NoError(t, err)
	require.Len(t, change.GetLock().GetHolders(), 1)
}

func TestEditingAKeyCostsItsWaiterNothing(t *testing.T) {
	t.Parallel()
	keys := newKeyFile(t)
	key := keys.add(t, auth.KeySpec{Name: "app", Namespace: "shop", Services: []string{"locks"}})
	s := suite.StartServer(t, keys.flag())
	c, err := client.New(s.Addr, client.Config{APIKey: key})
	require.NoError(t, err)
	defer c.Close()
	ctx := as(t, "")
	lease, err := c.Lock(ctx, "a", client.LockOptions{TTL: time.Hour})
	require.NoError(t, err)
	granted := make(chan error, 1)
	go func() {
		_, err := c.Lock(ctx, "a", client.LockOptions{})
		granted <- err
	}()
	awaitMetric(t, s, "tenure_lock_waiters 1")

	write(t, keys, strings.Replace(read(t, keys), " locks ", " locks,tokens ", 1))
	s.WaitLine("reloaded API keys")
	require.NoError(t, lease.Unlock(ctx))
	require.NoError(t, <-granted)
	_, err = c.IssueToken(ctx, "reset", client.TokenOptions{})
	require.NoError(t, err)
}

func TestABadKeyFileKeepsTheOldKeys(t *testing.T) {
	t.Parallel()
	for cause, spoil := range map[string]func(t *testing.T, keys keyFile, key string){
		"line 3: the hash must be": func(t *testing.T, keys keyFile, key string) { write(t, keys, read(t, keys)+"pasted shop locks "+key) },
		"it is empty":              func(t *testing.T, keys keyFile, _ string) { write(t, keys, "") },
		"no such file":             func(t *testing.T, keys keyFile, _ string) { require.NoError(t, os.Remove(string(keys))) },
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			keys := newKeyFile(t)
			key := keys.add(t, auth.KeySpec{Name: "app", Namespace: "shop"})
			s := suite.StartServer(t, keys.flag())
			stubs := suite.Dial(t, s.Addr, "")

			spoil(t, keys, key)
			require.Contains(t, s.WaitLine("reload failed, keeping the old API keys"), cause)
			awaitMetric(t, s, "tenure_bad_files 1")
			require.NoError(t, getLock(as(t, key), stubs))

			write(t, keys, "# nobody\n")
			awaitMetric(t, s, "tenure_bad_files 0")
			requireUnauthenticated(t, getLock(as(t, key), stubs))
			require.NotContains(t, s.Output(), key)
		})
	}
}

func TestOnlyAnOperatorChoosesANamespace(t *testing.T) {
	t.Parallel()
	keys := newKeyFile(t)
	app := keys.add(t, auth.KeySpec{Name: "app", Namespace: "shop"})
	oncall := keys.add(t, auth.KeySpec{Name: "oncall", Namespace: "default", Operator: true})
	stubs := suite.Dial(t, suite.StartServer(t, keys.flag()).Addr, "")
	makeRecords(as(t, app), t, stubs)

	for want, headers := range [][]string{nil, {"tenure-namespace", "shop"}} {
		list, err := stubs.Locks.ListLocks(as(t, oncall, headers...), &tenurev1.ListLocksRequest{})
		require.NoError(t, err)
		require.Len(t, list.GetLocks(), want)
	}
	for _, headers := range [][]string{{"tenure-namespace", "a:b"}, {"tenure-namespace", "a", "tenure-namespace", "b"}} {
		err := getLock(as(t, oncall, headers...), stubs)
		suite.RequireReason(t, err, codes.InvalidArgument, tenurev1.ErrorReason_ERROR_REASON_INVALID_ARGUMENT)
	}
	requireDenied(t, batched(as(t, app), t, stubs, tenurev1.LockService_GetLock_FullMethodName,
		&tenurev1.GetLockRequest{Name: "a"}, "tenure-namespace", "default"))
}

func TestProfilesAreForOperators(t *testing.T) {
	t.Parallel()
	keys := newKeyFile(t)
	app := keys.add(t, auth.KeySpec{Name: "app", Namespace: "shop"})
	oncall := keys.add(t, auth.KeySpec{Name: "oncall", Namespace: "shop", Operator: true})
	s := suite.StartServer(t, keys.flag())

	for key, want := range map[string]int{"": http.StatusUnauthorized, app: http.StatusForbidden, oncall: http.StatusOK} {
		for _, path := range []string{"", "heap", "profile?seconds=1", "trace?seconds=0.01"} {
			code, _ := admin(t, s, "/debug/pprof/"+path, key)
			assert.Equal(t, want, code, path)
		}
	}
	code, _ := admin(t, s, "/debug/pprof/cmdline", oncall)
	require.Equal(t, http.StatusNotFound, code, "the command line can hold Redis's password")
}
