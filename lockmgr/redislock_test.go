package lockmgr

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/internal/bridge"
)

func TestBridgedKeyGoesWithItsLeaseEvenIfTheCallerGivesUp(t *testing.T) {
	f := start(t)
	require.NoError(t, f.Bridge(t.Context(), bridge.New(f.store), map[string]string{string(ns): "app:"}))
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	ends := map[string]func(Request, Lease){
		"release":  func(_ Request, l Lease) { _, _ = f.Release(gone, ns, name, l.ID, nil) },
		"withdraw": func(r Request, _ Lease) { _, _ = f.Release(gone, ns, name, "", r.RequestID) },
		"revoke":   func(_ Request, l Lease) { _, _ = f.Revoke(gone, ns, Revocation{Name: name, Fence: l.Fence, Force: true}) },
	}
	for how, end := range ends {
		request := exclusive()
		lease := f.hold(request)
		require.EqualValues(t, 1, f.redis.Client.Exists(t.Context(), "app:"+name).Val(), how)
		end(request, lease)
		require.Zero(t, f.redis.Client.Exists(t.Context(), "app:"+name).Val(), how)
	}
}
