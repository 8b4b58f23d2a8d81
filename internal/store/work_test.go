package store_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/internal/fair"
	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/storetest"
)

var (
	setScript = script(`local remember = include('store/receipt.lua')
local no_room = include('store/reserve.lua')
local full = no_room()
if full then
  return full
end
redis.call('SET', KEYS[1], ARGV[1])
return remember({'ok', #ARGV})`)
	getScript = script(`local too_large = include('store/allowance.lua')
return too_large(redis.call('STRLEN', KEYS[1])) or {'ok', redis.call('GET', KEYS[1])}`)
)

func set(name, value string) store.Call {
	call := on(setScript, name, value)
	call.Receipt = store.RequestID(name).Receipt(space.Locate(name), "set")
	return call
}

func TestLargeReplyIsReadOnlyWithMemorySetAside(t *testing.T) {
	onEveryStore(t, func(t *testing.T, s *store.Store) {
		small, large := strings.Repeat("s", store.Allowance), strings.Repeat("l", 100_000)
		require.EqualValues(t, 1, run(t, s, set("small", small)).Int(0), "the includes take their arguments off")
		run(t, s, set("large", large))

		budget, caller := fair.NewBudget(200_000), &store.Caller{Context: t.Context()}
		caller.Memory.Open(budget, "test")
		read := func(name string) (string, error) {
			reply, err := s.Run(caller, on(getScript, name))
			if err != nil {
				return "", err
			}
			return reply.Text(0), nil
		}
		value, _ := read("large")
		require.Equal(t, large, value)
		require.Equal(t, len(large), budget.Total())
		_, err := read("large")
		require.ErrorIs(t, err, store.ErrOverloaded)
		value, _ = read("small")
		require.Equal(t, small, value)
		caller.ForgetReplies()
		require.Zero(t, budget.Total())
	})
}

func TestRecipesLeaveAFifthOfRedisAndStillAnswerRepeats(t *testing.T) {
	t.Parallel()
	for _, build := range rig.Builds(t) {
		node := rig.StartRedis(t, rig.RedisOptions{Binary: build.Binary})
		require.NoError(t, node.Client.ConfigSet(t.Context(), "maxmemory", "10000000").Err())
		s, value := storetest.Open(t, node.URL()), strings.Repeat("v", 50_000)
		var err error
		for i := 0; err == nil; i++ {
			_, err = s.Run(t.Context(), set(strconv.Itoa(i), value))
		}
		require.ErrorIs(t, err, store.ErrFull)
		require.InDelta(t, 8_000_000, store.Number(node.Client.InfoMap(t.Context(), "memory").Item("Memory", "used_memory")), 500_000)
		run(t, s, set("0", value))
		run(t, s, on(script(`return {'ok', redis.call('SETRANGE', KEYS[1], 1000000, 'x')}`), "core"))
		require.ErrorIs(t, fails(t, s, set("small", "")), store.ErrFull)

		require.NoError(t, node.Client.ConfigSet(t.Context(), "maxmemory-policy", "allkeys-lru").Err())
		run(t, s, set("evicting", value))
	}
}
