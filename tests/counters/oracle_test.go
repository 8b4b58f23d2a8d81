package counters

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

// edgy picks a number near a place where arithmetic tends to go wrong. Those near the ends of int64 wrap to the other.
func edgy(r *rand.Rand, others ...int64) int64 {
	edges := append(others, 0, 0, 0, 1e9, -1e9, 1<<53, -1<<53, 1e18, math.MaxInt64, math.MinInt64, int64(r.Uint64()))
	return edges[r.IntN(len(edges))] + r.Int64N(5) - 2
}

// randomAddition often puts a bound right beside the result.
func randomAddition(r *rand.Rand, name string, value int64) *addition {
	a := &addition{Name: name, Delta: edgy(r, -value), Clamp: r.IntN(3) == 0}
	near := slices.Repeat([]int64{value + a.Delta}, 10)
	one, other := edgy(r, near...), edgy(r, near...)
	if r.IntN(2) == 0 {
		a.Min = bound(min(one, other))
	}
	if r.IntN(2) == 0 {
		a.Max = bound(max(one, other))
	}
	return a
}

func predict(value int64, a *addition) change {
	before := big.NewInt(value)
	sum := new(big.Int).Add(before, big.NewInt(a.Delta))
	after := sum
	if a.Min != nil && sum.Cmp(big.NewInt(*a.Min)) < 0 {
		after = big.NewInt(*a.Min)
	}
	if a.Max != nil && sum.Cmp(big.NewInt(*a.Max)) > 0 {
		after = big.NewInt(*a.Max)
	}
	applied := new(big.Int).Sub(after, before)
	switch {
	case after != sum && !a.Clamp:
		return change{value: value, refused: true}
	case !after.IsInt64() || !applied.IsInt64():
		return change{overflow: true}
	}
	return change{value: after.Int64(), applied: applied.Int64()}
}

func addsAgreeWithBigIntegers(t *testing.T, env *suite.Env) {
	r, value := rand.New(rand.NewPCG(1, 2)), int64(0)
	seen := map[[2]bool]bool{}
	for range 200 {
		a := randomAddition(r, "a", value)
		got := add(t, env, a)
		require.Equal(t, predict(value, a), got, "at %d: %v", value, a)
		value += got.applied
		seen[[2]bool{got.refused, got.overflow}] = true
	}
	require.Equal(t, value, get(t, env, "a"))
	require.Len(t, seen, 3, "adds, refusals and overflows")
}

func TestAddsAgreeWithINCREX(t *testing.T) {
	t.Parallel()
	builds := rig.Builds(t)
	i := slices.IndexFunc(builds, func(b rig.RedisBuild) bool {
		var major, minor int
		_, err := fmt.Sscanf(b.Name, "redis-%d.%d", &major, &minor)
		return err == nil && major*100+minor >= 808
	})
	if i < 0 {
		rig.Skip(t, "INCREX needs Redis 8.8: list one in TENURE_TEST_REDIS")
	}
	single := suite.StartSingle(t, rig.RedisOptions{Binary: builds[i].Binary})
	r := rand.New(rand.NewPCG(3, 4))
	for sequence := range 100 {
		name, value := fmt.Sprint("n", sequence), int64(0)
		for range 15 {
			a := randomAddition(r, name, value)
			if sequence%2 == 0 {
				a.Ttl = dur(time.Duration(1+r.IntN(100)) * day)
			}
			got := add(t, single.Env, a)
			compareWithINCREX(t, single, a, value, got)
			value += got.applied
		}
	}
}

// The oracle's key is the counter's bare name.
func compareWithINCREX(t *testing.T, single *suite.Single, a *addition, value int64, got change) {
	redis, ctx := single.Redis.Client, single.Ctx
	// INCREX takes an end of int64 for a bound, where Tenure gives an error and changes nothing.
	wraps := (value+a.Delta < value) != (a.Delta < 0)
	atAnEnd := wraps && (a.Delta > 0 && a.Max == nil || a.Delta < 0 && a.Min == nil)
	command := []any{"INCREX", a.Name, "BYINT", a.Delta}
	if a.Min != nil {
		command = append(command, "LBOUND", *a.Min)
	}
	if a.Max != nil {
		command = append(command, "UBOUND", *a.Max)
	}
	if a.Clamp && !atAnEnd {
		command = append(command, "SATURATE")
	}
	if a.Ttl != nil {
		command = append(command, "PX", a.Ttl.AsDuration().Milliseconds(), "ENX")
	}
	want, err := redis.Do(ctx, command...).Int64Slice()
	require.Equal(t, atAnEnd || err != nil, got.overflow, "at %d: %v: %v", value, command, err)
	if err == nil {
		require.Equal(t, want, []int64{value + got.applied, got.applied}, "at %d: %v", value, command)
	}

	// Whether the key exists, what it holds and when it expires all agree too.
	key := append(must(redis.Keys(ctx, "*:counter:"+a.Name).Result())(t), "no such key")[0]
	require.Equal(t, redis.Get(ctx, a.Name).Val(), redis.Get(ctx, key).Val(), "at %d: %v", value, command)
	require.InDelta(t, redis.PTTL(ctx, a.Name).Val(), redis.PTTL(ctx, key).Val(), slack, "at %d: %v", value, command)
}
