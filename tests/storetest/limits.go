package storetest

import (
	"context"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/internal/fair"
	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/tests/rig"
)

// FillTo sets maxmemory so that Redis now uses that many percent of it. It first stores some ballast, beside which the
// buffers that come and go are small.
func FillTo(t testing.TB, node *rig.Redis, percent int) {
	t.Helper()
	require.NoError(t, node.Client.ConfigSet(t.Context(), "maxmemory", "0").Err())
	require.NoError(t, node.Client.SetRange(t.Context(), "ballast", 16<<20, "x").Err())
	require.NoError(t, node.Client.ConfigSet(t.Context(), "maxmemory", strconv.Itoa(UsedMemory(t, node)*100/percent)).Err())
}

// UsedMemory is the bytes that Redis counts against its maxmemory.
func UsedMemory(t testing.TB, node *rig.Redis) int {
	t.Helper()
	info, err := node.Client.Info(t.Context(), "memory").Result()
	require.NoError(t, err)
	return numberAfter(info, "\nused_memory:") - numberAfter(info, "\nmem_not_counted_for_evict:")
}

// Calls is how often Redis has run a command, in scripts too.
func Calls(t testing.TB, node *rig.Redis, command string) int {
	t.Helper()
	info, err := node.Client.Info(t.Context(), "commandstats").Result()
	require.NoError(t, err)
	return numberAfter(info, "\ncmdstat_"+command+":calls=")
}

func numberAfter(info, label string) int {
	_, rest, _ := strings.Cut(info, label)
	n, _ := strconv.Atoi(rest[:max(strings.IndexAny(rest, ",\r"), 0)]) // A figure that is missing counts as 0.
	return n
}

// WithMemory gives the context of a call for which the server has only that many bytes.
func WithMemory(t testing.TB, bytes int) context.Context {
	caller := &store.Caller{Context: t.Context(), Namespace: Namespace}
	caller.Memory.Open(fair.NewBudget(bytes/2), string(Namespace))
	return caller
}
