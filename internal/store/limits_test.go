package store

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
		require.Equal(t, want, plain(limit))
	}
}
