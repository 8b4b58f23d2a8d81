package store_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/tests/storetest"
)

func TestAnOptionalReceiptIsLeftOnlyWhileATenthOfRedisIsFree(t *testing.T) {
	t.Parallel()
	s, node := storetest.Start(t)
	remove := script(`local remember_if_room = include('store/receipt.lua')
return remember_if_room({'ok', redis.call('DEL', KEYS[1])})`)
	for percent, wantReceipt := range map[int]bool{85: true, 95: false, 200: false} {
		storetest.FillTo(t, node, percent)
		call := on(remove, "a")
		call.Receipt = store.RequestID("id").Receipt(space.Locate("a"), strings.Repeat("x", percent))
		require.False(t, run(t, s, call).Replayed)
		require.Equal(t, wantReceipt, run(t, s, call).Replayed, "at %d%%", percent)
	}
}

func TestALargeReceiptIsReplayedOnlyWithMemorySetAside(t *testing.T) {
	onEveryStore(t, func(t *testing.T, s *store.Store) {
		large := strings.Repeat("x", 4*store.Allowance)
		run(t, s, once("id", large))
		require.Equal(t, large, run(t, s, once("id", large)).Text(1))
		_, err := s.Run(storetest.WithMemory(t, store.Allowance), once("id", large))
		require.ErrorIs(t, err, store.ErrNoMemory)
	})
}
