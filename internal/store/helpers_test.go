package store_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/storetest"
)

const space = storetest.Namespace

var (
	thing  = store.NewTransientKind("thing")
	script = storetest.Script

	countScript     = script(`return {'ok', redis.call('INCR', KEYS[1])}`)
	countOnceScript = script("local remember = include('store/receipt.lua')\nreturn remember({'ok', redis.call('INCR', KEYS[1]), ARGV[1]})")
)

// on is a call of script with the one key of the named record.
func on(script *store.Script, name string, args ...any) store.Call {
	scope := space.Locate(name)
	return store.Call{Script: script, Partition: scope.Partition, Keys: []string{scope.Key(thing, name)}, Args: args}
}

func once(id store.RequestID, argument string) store.Call {
	call := on(countOnceScript, "a", argument)
	call.Receipt = id.Receipt(space.Locate("a"), "count", argument)
	return call
}

func run(t *testing.T, s *store.Store, call store.Call) store.Reply {
	t.Helper()
	reply, err := s.Run(t.Context(), call)
	require.NoError(t, err)
	return reply
}

func fails(t *testing.T, s *store.Store, call store.Call) error {
	t.Helper()
	_, err := s.Run(t.Context(), call)
	require.Error(t, err)
	return err
}

func onEveryStore(t *testing.T, test func(*testing.T, *store.Store)) {
	t.Parallel()
	t.Run("embedded", func(t *testing.T) { test(t, storetest.Open(t, "")) })
	for _, build := range rig.Builds(t) {
		t.Run(build.Name, func(t *testing.T) {
			test(t, storetest.Open(t, rig.StartRedis(t, rig.RedisOptions{Binary: build.Binary}).URL()))
		})
	}
}
