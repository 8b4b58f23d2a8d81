package lockmgr

import (
	"context"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/internal/bridge"
	"github.com/tenure-dev/tenure/internal/engine"
	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/storetest"
)

func TestBridgedKeyGoesWithItsLeaseEvenIfTheCallerGivesUp(t *testing.T) {
	f := start(t)
	require.NoError(t, f.Bridge(t.Context(), bridge.New(f.store), map[string]string{string(ns): "app:"}))
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	ends := map[string]func(Request, Lease){
		"release":  func(_ Request, l Lease) { _, _ = f.Release(gone, ns, name, l.ID, nil) },
		"withdraw": func(r Request, _ Lease) { _, _ = f.Release(gone, ns, name, "", r.RequestID) },
		"revoke": func(_ Request, l Lease) {
			_, _ = f.Revoke(gone, ns, Revocation{Name: name, Fence: l.Fence, Force: true})
		},
	}
	for how, end := range ends {
		request := exclusive()
		lease := f.hold(request)
		require.EqualValues(t, 1, f.redis.Client.Exists(t.Context(), "app:"+name).Val(), how)
		end(request, lease)
		require.Zero(t, f.redis.Client.Exists(t.Context(), "app:"+name).Val(), how)
	}
}

func TestAnnouncementsReachEveryPartitionWithOneCallInFlight(t *testing.T) {
	t.Parallel()
	node := rig.StartRedis(t, rig.RedisOptions{})
	e, err := engine.New(engine.Config{URL: node.URL(), MaxInFlight: 1, Timeout: rig.Patience, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	t.Cleanup(e.Close)
	f := fixture{New(e.Store()), t, node}
	t.Cleanup(f.Close)
	require.NoError(t, f.Bridge(t.Context(), bridge.New(f.store), map[string]string{string(ns): "app:"}))
	require.GreaterOrEqual(t, storetest.Calls(t, node, "zadd"), store.Partitions)

	ctx, announced := store.OnBehalfOf(t.Context(), ns), make(chan struct{})
	go func() {
		defer close(announced)
		f.announce(ctx)
	}()
	for done := false; !done; {
		lease, err := f.Acquire(ctx, ns, exclusive())
		require.NoError(t, err)
		_, err = f.Release(ctx, ns, name, lease.ID, nil)
		require.NoError(t, err)
		select {
		case <-announced:
			done = true
		default:
		}
	}
}
