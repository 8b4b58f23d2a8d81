package ratelimits

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/storetest"
)

// setClockLua makes a script take its time from the hash "clock".
const setClockLua = `local real = redis
local redis = {pcall = real.pcall, call = function(command, ...)
  if command == 'TIME' then
    return real.call('HMGET', 'clock', 's', 'us')
  end
  return real.call(command, ...)
end}`

// withSetClock loads one of the package's scripts with setClockLua before it.
func withSetClock(t *testing.T, name string) *store.Script {
	entries, err := sources.ReadDir(".")
	require.NoError(t, err)
	files := fstest.MapFS{}
	for _, entry := range entries {
		source, err := sources.ReadFile(entry.Name())
		require.NoError(t, err)
		files[entry.Name()] = &fstest.MapFile{Data: source}
	}
	files[name].Data = append([]byte(setClockLua+"\n"), files[name].Data...)
	return store.LoadScript(files, name)
}

// exactBucket is a token bucket without rounding. It counts in parts of a token: as many as its period has microseconds.
type exactBucket struct {
	limit, burst, period int64
	missing              int64
}

func (b *exactBucket) wait(microseconds int64) { b.missing = max(b.missing-microseconds*b.limit, 0) }

func (b *exactBucket) timeFor(parts int64) time.Duration {
	return time.Duration((parts+b.limit-1)/b.limit) * time.Microsecond
}

func (b *exactBucket) use(cost int64) Decision {
	short := max(b.missing+(cost-b.burst)*b.period, 0)
	if short == 0 {
		b.missing += cost * b.period
	}
	return Decision{
		Allowed: short == 0, Remaining: (b.burst*b.period - b.missing) / b.period,
		RetryAfter: b.timeFor(short), ResetAfter: b.timeFor(b.missing),
	}
}

func TestBucketIsExactToTheMicrosecond(t *testing.T) {
	t.Parallel()
	for _, build := range rig.Builds(t) {
		t.Run(build.Name, func(t *testing.T) {
			t.Parallel()
			node := rig.StartRedis(t, rig.RedisOptions{Binary: build.Binary})
			s := storetest.OpenWith(t, node.URL(), store.Config{ReplayWindow: time.Hour})
			// A cost of 1 or 3 is whole microseconds at a limit of 10. At 6 only the second is, and at 7 neither.
			for _, r := range []Request{{Limit: 10, Burst: 4}, {Limit: 6, Burst: 6}, {Limit: 7, Burst: 7}, {Limit: 6, Burst: 5}} {
				r.Name = fmt.Sprint(r.Limit, "-", r.Burst)
				t.Run(r.Name, func(t *testing.T) { compareWithExactBucket(t, New(s), node, r) })
			}
		})
	}
}

func compareWithExactBucket(t *testing.T, m *Manager, node *rig.Redis, r Request) {
	var (
		ctx    = t.Context()
		script = withSetClock(t, "token_bucket_use.lua")
		random = rand.New(rand.NewPCG(1, 2))
		model  = exactBucket{limit: r.Limit, burst: r.Burst, period: time.Second.Microseconds()}
		// Redis expires keys by its real clock, which is far behind this one.
		now    = time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)
		repeat = func() {}
	)
	for step := range 300 {
		require.NoError(t, node.Client.HSet(ctx, "clock", "s", now.Unix(), "us", now.Nanosecond()/1000).Err())
		repeat()

		r.Cost = []int64{1, 3}[random.IntN(2)]
		q, err := newQuery("test", r)
		require.NoError(t, err)
		receipt, want := store.RequestID(fmt.Sprint(step)).Receipt(q.Scope, q.useAction), model.use(r.Cost)
		decide := func() {
			got, err := m.decide(ctx, q, script, receipt)
			require.NoError(t, err)
			require.Equal(t, want, got, "step %d", step)
		}
		if decide(); want.Allowed {
			repeat = decide
			expiry, err := node.Client.Do(ctx, "pexpiretime", q.key).Int64()
			require.NoError(t, err)
			require.WithinRange(t, time.UnixMilli(expiry), now.Add(want.ResetAfter), now.Add(want.ResetAfter+time.Millisecond))
		}

		edge := []time.Duration{0, 0, want.RetryAfter, want.RetryAfter, want.ResetAfter}[random.IntN(5)]
		pause := max(edge+time.Duration(random.IntN(3)-1)*time.Microsecond, 0)
		now = now.Add(pause)
		model.wait(pause.Microseconds())
	}
}
