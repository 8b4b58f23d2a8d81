package ids

import (
	"log/slog"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/internal/bridge"
	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/storetest"
)

const ns = storetest.Namespace

var requestID = []byte("one request, sent twice")

func start(t *testing.T) (*Manager, *rig.Redis) {
	t.Parallel()
	s, node := storetest.Start(t)
	return New(s, bridge.New(s), slog.New(slog.DiscardHandler), func(int64) {}), node
}

func reserve(t *testing.T, m *Manager, r BlockRequest) []int64 {
	r.Name = "orders"
	first, last, err := m.Reserve(t.Context(), ns, r)
	require.NoError(t, err)
	return []int64{first, last}
}

func take(t *testing.T, m *Manager, r CodeRequest) []string {
	r.Name = "links"
	codes, err := m.Take(t.Context(), ns, r)
	require.NoError(t, err)
	return codes
}

func TestBlocksFollowEachOtherFromOne(t *testing.T) {
	m, _ := start(t)
	require.Equal(t, []int64{1, 10}, reserve(t, m, BlockRequest{Count: 10}))
	require.Equal(t, []int64{11, 11}, reserve(t, m, BlockRequest{}))
}

func TestAtLeastMovesASequenceForwardAndNeverBack(t *testing.T) {
	m, _ := start(t)
	require.Equal(t, []int64{1000, 1000}, reserve(t, m, BlockRequest{AtLeast: 1000}))
	require.Equal(t, []int64{1001, 1001}, reserve(t, m, BlockRequest{AtLeast: 999}))
}

func TestASequenceIsExactUpToTheInt64MaximumAndEndsThere(t *testing.T) {
	m, _ := start(t)
	reserve(t, m, BlockRequest{AtLeast: math.MaxInt64 - 2})
	_, _, err := m.Reserve(t.Context(), ns, BlockRequest{Name: "orders", Count: 3})
	require.ErrorIs(t, err, ErrExhausted)
	require.Equal(t, []int64{math.MaxInt64 - 1, math.MaxInt64}, reserve(t, m, BlockRequest{Count: 2}))
}

func TestARepeatedRequestGetsTheSameIDs(t *testing.T) {
	m, _ := start(t)
	for range 2 {
		require.Equal(t, []int64{1, 5}, reserve(t, m, BlockRequest{Count: 5, RequestID: requestID}))
	}
	codes := take(t, m, CodeRequest{Count: 5, RequestID: requestID})
	require.Equal(t, codes, take(t, m, CodeRequest{Count: 5, RequestID: requestID}))
}

func TestCodesNeverRepeatAndRunOutAtHalfOfTheirSpace(t *testing.T) {
	m, _ := start(t)
	issued := map[string]bool{}
	for _, want := range []int{500, 500, 500, 62*62/2 - 1500} {
		codes := take(t, m, CodeRequest{Count: 500, Length: 2})
		require.Len(t, codes, want)
		for _, code := range codes {
			require.Len(t, code, 2)
			require.False(t, issued[code], "%s was issued twice", code)
			issued[code] = true
		}
	}
	_, err := m.Take(t.Context(), ns, CodeRequest{Name: "links", Length: 2})
	require.ErrorIs(t, err, ErrExhausted)
}

func TestALowPoolIsRefilledInTheBackground(t *testing.T) {
	m, node := start(t)
	take(t, m, CodeRequest{Count: lowWater})
	take(t, m, CodeRequest{})
	go m.KeepFilled(t.Context())
	key := pool{ns, ns.Locate("links"), "links", codeLengths.Default}.key(poolKind)
	rig.Eventually(t, "the pool is refilled", func() bool { return node.Client.LLen(t.Context(), key).Val() > lowWater })
}

func TestAFullRedisIssuesNothingAndLosesNoCodes(t *testing.T) {
	m, node := start(t)
	take(t, m, CodeRequest{})
	key := pool{ns, ns.Locate("links"), "links", codeLengths.Default}.key(poolKind)
	depth := node.Client.LLen(t.Context(), key).Val()
	require.NoError(t, node.Client.ConfigSet(t.Context(), "maxmemory", "1").Err())

	_, _, err := m.Reserve(t.Context(), ns, BlockRequest{Name: "orders"})
	require.ErrorIs(t, err, store.ErrFull)
	_, err = m.Take(t.Context(), ns, CodeRequest{Name: "links"})
	require.ErrorIs(t, err, store.ErrFull)
	require.Equal(t, depth, node.Client.LLen(t.Context(), key).Val())
}
