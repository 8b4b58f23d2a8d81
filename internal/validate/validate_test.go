package validate

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestLimitsReadAsPeopleWriteThem(t *testing.T) {
	for limit, want := range map[time.Duration]string{
		0: "0s", 100 * time.Millisecond: "100ms", 10 * time.Second: "10s", 90 * time.Second: "1m30s", 10 * time.Minute: "10m",
		time.Hour: "1h", Day: "24h", 36 * time.Hour: "36h", 30 * Day: "30 days",
	} {
		require.Equal(t, want, formatLimit(limit))
	}
}

func TestDurationsRoundUpWithinTheirRange(t *testing.T) {
	t.Parallel()
	for given, want := range map[time.Duration]time.Duration{
		99*time.Millisecond + 1: 100 * time.Millisecond,
		time.Second + 1:         time.Second + time.Millisecond,
		Day:                     Day,
	} {
		got, err := LeaseTTL.Check("ttl", &given)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	for _, given := range []time.Duration{-1 << 63, -1, 0, 99 * time.Millisecond, Day + 1, 1<<63 - 1} {
		_, err := LeaseTTL.Check("ttl", &given)
		require.ErrorContains(t, err, "ttl must be 100ms to 24h")
	}
}
