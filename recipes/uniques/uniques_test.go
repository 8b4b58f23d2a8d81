package uniques

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/internal/store"
)

func TestTodayFollowsRedisAndNotTheServer(t *testing.T) {
	s, err := store.Open(t.Context(), store.Config{})
	require.NoError(t, err)
	defer s.Close()
	for _, skew := range []time.Duration{-3 * store.Day, 3 * store.Day} {
		m := &Manager{store: s, now: func() time.Time { return time.Now().Add(skew) }}
		before := time.Now().UTC().Format(time.DateOnly)
		day, err := m.Add(t.Context(), "shop", AddRequest{Name: skew.String(), Members: []string{"ada"}})
		require.NoError(t, err)
		require.Contains(t, []string{before, time.Now().UTC().Format(time.DateOnly)}, day)
		count, err := m.Count(t.Context(), "shop", []string{skew.String()}, []string{day})
		require.NoError(t, err)
		require.EqualValues(t, 1, count)
	}
}
