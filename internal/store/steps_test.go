package store_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/tests/storetest"
)

func TestLongScriptIsSentAgainWithItsStepsAndNoMemory(t *testing.T) {
	onEveryStore(t, func(t *testing.T, s *store.Store) {
		call := on(script(`local step_allowance, too_long = include('store/steps.lua')
local runs = redis.call('INCRBY', KEYS[1], 1)
return too_long(4000) or {'ok', runs, step_allowance}`), "a")
		reply, err := s.Run(storetest.WithMemory(t, 0), call)
		require.NoError(t, err)
		require.Equal(t, []int64{2, 5000}, []int64{reply.Int(0), reply.Int(1)})
	})
}
