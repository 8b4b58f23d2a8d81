package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/tests/rig"
)

func TestPausedWorkerIsRefusedAndTheTotalIsExact(t *testing.T) {
	redis := rig.StartRedis(t, rig.RedisOptions{})
	a, b := rig.StartServer(t, "--redis-timeout", rig.Patience.String(), "--redis", redis.URL()), rig.StartServer(t, "--redis-timeout", rig.Patience.String(), "--redis", redis.URL())
	binary, file := rig.Build(t, "./examples/inventory"), filepath.Join(t.TempDir(), "stock #1?.db")
	stdin, keyboard, err := os.Pipe()
	require.NoError(t, err)
	defer stdin.Close()
	start := func(server *rig.Server, args ...string) *rig.Process {
		args = append(args, "-server", server.Addr, "-db", file, "-ttl", "1s")
		return rig.StartProcess(t, rig.ProcessOptions{Binary: binary, Args: args, Stdin: stdin})
	}

	slow := start(a, "-restocks", "1", "-confirm")
	slow.WaitLine("read 0 with fence")
	slow.Pause()
	for _, worker := range []*rig.Process{start(a, "-restocks", "30"), start(b, "-restocks", "30"), start(b, "-restocks", "30")} {
		require.Zero(t, worker.Wait())
	}
	slow.Resume()
	require.NoError(t, keyboard.Close())

	require.Zero(t, slow.Wait())
	require.Regexp(t, `read 0 .*\nrefused: the table has seen a higher fence\n(?s:.*)wrote 91 .*\n$`, slow.Stdout())
	stock, err := openStock(file, "981")
	require.NoError(t, err)
	defer stock.db.Close()
	var total int
	require.NoError(t, stock.db.QueryRow(`SELECT quantity FROM stock`).Scan(&total))
	require.Equal(t, 91, total)
	require.FileExists(t, file)
}

func TestReadShutsOutEarlierHolders(t *testing.T) {
	stock, err := openStock(filepath.Join(t.TempDir(), "stock.db"), "981")
	require.NoError(t, err)
	defer stock.db.Close()

	_, err = stock.read(t.Context(), 2)
	require.NoError(t, err)
	require.ErrorIs(t, stock.write(t.Context(), 1, 7), errStaleFence)
	_, err = stock.read(t.Context(), 1)
	require.ErrorIs(t, err, errStaleFence)
	require.NoError(t, stock.write(t.Context(), 2, 1))
}
