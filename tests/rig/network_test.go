package rig_test

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/tests/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.RunIsolated(m)) }

func TestNetworkCutsAnOpenConnectionUntilItHeals(t *testing.T) {
	t.Parallel()
	network, pair := rig.NewNetwork(t), rig.StartPair(t, rig.RedisOptions{})
	network.Cut([]rig.Link{{pair.Primary.Process, pair.Replica.Process}})
	require.NoError(t, pair.Primary.Client.Set(t.Context(), "key", "value", 0).Err())
	require.Zero(t, pair.Primary.Client.Wait(t.Context(), 1, 500*time.Millisecond).Val())
	require.Zero(t, pair.Replica.Client.Exists(t.Context(), "key").Val())
	require.Contains(t, pair.Replica.Client.Info(t.Context()).Val(), "master_link_status:up")

	network.Heal()
	rig.Eventually(t, "the write to arrive", func() bool { return pair.Replica.Client.Exists(t.Context(), "key").Val() == 1 })
}
