package lockmgr

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/storetest"
)

// stallLua stands for a Redis that loses the CPU just after a script has read the clock.
const stallLua = `repeat local t = redis.call('TIME') until t[1] * 1000000 + t[2] > now_us + 700000`

// Redis 7.0 deletes a key at once when it is given an expiry that has passed since the script began. A later write in
// place would leave a damaged record that never expires.
func TestLeaseThatLapsesDuringAScriptLeavesNoRecord(t *testing.T) {
	const ns, short = store.Namespace("test"), 500 * time.Millisecond
	for _, build := range rig.Builds(t) {
		redis := rig.StartRedis(t, rig.RedisOptions{Binary: build.Binary})
		s := storetest.Open(t, redis.URL())

		acquire := func(t *testing.T, ttl time.Duration) string {
			lease, err := (&Manager{store: s}).Acquire(t.Context(), ns, Request{Name: t.Name(), TTL: &ttl, Shared: true})
			require.NoError(t, err)
			return holderID(lease.ID)
		}
		stall := func(t *testing.T, body string, args ...any) {
			l := locate(ns, t.Name())
			call := l.call(store.NewScript(stallLua, recordLua, queueLua, body))
			call.Args = args
			_, err := s.Run(t.Context(), call)
			require.NoError(t, err)
			require.Empty(t, redis.Client.Get(t.Context(), l.key).Val())
		}
		t.Run(build.Name+"/renew", func(t *testing.T) {
			stall(t, renewLua, acquire(t, short), short.Milliseconds()+1, false)
		})
		t.Run(build.Name+"/release of another holder", func(t *testing.T) {
			long := acquire(t, time.Hour)
			acquire(t, short)
			stall(t, releaseLua, long)
		})
	}
}
