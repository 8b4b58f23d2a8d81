package store_test

import (
	"context"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/internal/store"
)

func TestReadsThatCrowdEachOtherOutAreMadeAgain(t *testing.T) {
	var mu sync.Mutex
	tries := make([]int, 100)
	require.NoError(t, store.ReadEach(t.Context(), len(tries), func(_ context.Context, i int) error {
		mu.Lock()
		defer mu.Unlock()
		if tries[i]++; i < 32 && tries[i] == 1 {
			return store.ErrOverloaded
		}
		return nil
	}))
	require.Equal(t, slices.Concat(slices.Repeat([]int{2}, 32), slices.Repeat([]int{1}, 68)), tries)
}

func TestARefusedLoneReadFailsTheCall(t *testing.T) {
	require.ErrorIs(t, store.ReadEach(t.Context(), 100, func(context.Context, int) error { return store.ErrOverloaded }), store.ErrOverloaded)
}
