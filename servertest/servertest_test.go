package servertest_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/tenure-dev/tenure/client"
	"github.com/tenure-dev/tenure/server"
	"github.com/tenure-dev/tenure/servertest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestEachServerIsEmpty(t *testing.T) {
	for range 2 {
		c := servertest.New(t)
		_, err := c.TryLock(t.Context(), "job", client.LockOptions{})
		require.NoError(t, err)
		_, err = c.TryLock(t.Context(), "job", client.LockOptions{})
		require.ErrorIs(t, err, client.ErrLockHeld)
	}
}

func TestClientsShareAStartedServer(t *testing.T) {
	address := servertest.Start(t, server.Config{})
	for _, want := range []error{nil, client.ErrLockHeld} {
		c, err := client.New(address, client.Config{})
		require.NoError(t, err)
		t.Cleanup(func() { _ = c.Close() })
		_, err = c.TryLock(t.Context(), "job", client.LockOptions{})
		require.ErrorIs(t, err, want)
	}
}
