// Package storetest gives the tests that stand beside a primitive a store to run on, with no server in between.
package storetest

import (
	"log/slog"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/internal/engine"
	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/tests/rig"
)

// Namespace is for tests that need only one.
const Namespace = store.Namespace("test")

// Start starts a real Redis, and opens a store on it. Both end with the test.
func Start(t testing.TB) (*store.Store, *rig.Redis) {
	t.Helper()
	node := rig.StartRedis(t, rig.RedisOptions{})
	return Open(t, node.URL()), node
}

// Open opens a store that ends with the test. An empty URL is the embedded store.
func Open(t testing.TB, url string) *store.Store {
	t.Helper()
	return OpenWith(t, url, store.Config{})
}

// OpenWith is Open with other limits. Its time-out is one that a busy machine does not reach.
func OpenWith(t testing.TB, url string, config store.Config) *store.Store {
	t.Helper()
	e, err := engine.New(engine.Config{URL: url, Store: config, Timeout: rig.Patience, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	t.Cleanup(e.Close)
	return e.Store()
}

// Script assembles a test's own script, which may include the store's files.
func Script(source string) *store.Script {
	return store.LoadScript(fstest.MapFS{"test.lua": {Data: []byte(source)}}, "test.lua")
}
