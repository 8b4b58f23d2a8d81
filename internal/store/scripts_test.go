package store_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/storetest"
)

func TestClockKeepsMicrosecondsExact(t *testing.T) {
	onEveryStore(t, func(t *testing.T, s *store.Store) {
		reply := run(t, s, on(script(`local int = include('store/numbers.lua')
local now, now_us = include('store/clock.lua')
return {'ok', int(9007199254740991), int(now_us), now_us, now}`), "a"))
		require.Equal(t, "9007199254740991", reply.Text(0))
		require.Equal(t, reply.Int(2), reply.Int(1))
		require.Equal(t, reply.Int(2)/1000, reply.Int(3))
		require.WithinRange(t, time.UnixMicro(reply.Int(1)), reply.SentAt.Add(-time.Second), time.Now().Add(time.Second))
	})
}

func TestPaddedFieldsAreDecimal(t *testing.T) {
	onEveryStore(t, func(t *testing.T, s *store.Store) {
		require.EqualValues(t, 10, run(t, s, on(script(`local number_at = include('store/numbers.lua')
return {'ok', number_at('x0010', 2, 5)}`), "a")).Int(0))
	})
}

func TestReceiptGivesTheFirstAnswer(t *testing.T) {
	onEveryStore(t, func(t *testing.T, s *store.Store) {
		const awkward = "3:a\x00\xff:"
		for range 2 {
			reply := run(t, s, once("first", awkward))
			require.Equal(t, []any{"ok", int64(1), awkward}, []any{reply.Status, reply.Int(0), reply.Text(1)})
		}
		require.EqualValues(t, 1, s.Replays())
		require.ErrorIs(t, fails(t, s, once("first", "other")), store.ErrRequestIDReused)
		require.EqualValues(t, 2, run(t, s, once("second", "")).Int(0))
		require.Empty(t, run(t, s, once("second", "")).Text(1))
	})
}

func TestPackedReplyReadsAsAnArrayDoes(t *testing.T) {
	scripts := map[string]*store.Script{
		"array": script(`local remember = include('store/receipt.lua')
return remember({'ok', -12, '#1:', '', '2:ab'})`),
		"packed": script(`local remember = include('store/receipt.lua')
return remember('2:ok#-12:3:#1:0:4:2:ab')`),
	}
	onEveryStore(t, func(t *testing.T, s *store.Store) {
		for first, repeat := range map[string]string{"array": "packed", "packed": "array"} {
			call := once(store.RequestID(first), "")
			for _, name := range []string{first, repeat} {
				call.Script = scripts[name]
				reply := run(t, s, call)
				require.Equal(t, []any{"ok", 4, int64(-12), []string{"#1:", "", "2:ab"}},
					[]any{reply.Status, reply.Len(), reply.Int(0), reply.Texts(1)})
			}
		}
		require.EqualValues(t, 2, s.Replays())
	})
}

func TestReceiptEndsWithTheReplayWindow(t *testing.T) {
	t.Parallel()
	s := storetest.OpenWith(t, rig.StartRedis(t, rig.RedisOptions{}).URL(), store.Config{ReplayWindow: 100 * time.Millisecond})
	rig.Eventually(t, "the repeat to count", func() bool { return run(t, s, once("id", "")).Int(0) == 2 })
}

func TestMemoryChecksChangeNothing(t *testing.T) {
	onEveryStore(t, func(t *testing.T, s *store.Store) {
		check := script(`local need_room, allow_writes_when_full = include('store/memory.lua')
need_room(KEYS[1]) allow_writes_when_full(KEYS[1])
			return {'ok', redis.call('GET', KEYS[1]) or 'none', redis.call('PTTL', KEYS[1])}`)
		require.Equal(t, "none", run(t, s, on(check, "absent")).Text(0))

		run(t, s, on(countScript, "lasting"))
		reply := run(t, s, on(check, "lasting"))
		require.Equal(t, []any{"1", int64(-1)}, []any{reply.Text(0), reply.Int(1)})

		run(t, s, on(script(`redis.call('SET', KEYS[1], 'x', 'EX', 3600) return {'ok'}`), "expiring"))
		reply = run(t, s, on(check, "expiring"))
		require.Equal(t, "x", reply.Text(0))
		require.Greater(t, reply.Duration(1), 50*time.Minute)
	})
}
