package uniques

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/internal/validate"
	"github.com/tenure-dev/tenure/tests/storetest"
)

func TestTodayFollowsRedisAndNotTheServer(t *testing.T) {
	s := storetest.Open(t, "")
	for _, skew := range []time.Duration{-3 * validate.Day, 3 * validate.Day} {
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
