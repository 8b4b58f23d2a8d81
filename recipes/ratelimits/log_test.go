package ratelimits

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/tests/storetest"
)

func TestALongLogThatHasLapsedIsDroppedAHundredCallsAtATime(t *testing.T) {
	t.Parallel()
	s, node := storetest.Start(t)
	r := Request{Allowance: Allowance{Name: "a", Algorithm: SlidingWindow, Period: new(time.Hour)}, Limit: maxLogged}
	at, err := locate(storetest.Namespace, r.Allowance)
	require.NoError(t, err)
	require.NoError(t, node.Client.Eval(t.Context(), `for i = 1, ARGV[1] do
  redis.call('ZADD', KEYS[1], i, string.format('%016d%016d1', i, i))
end
return 1`, []string{at.key}, maxLogged).Err())
	for used := int64(1); used <= 3; used++ {
		decision, err := New(s).Use(t.Context(), storetest.Namespace, r, nil)
		require.NoError(t, err)
		require.Equal(t, maxLogged-used, decision.Remaining)
		require.Equal(t, maxLogged-99*used, node.Client.ZCard(t.Context(), at.key).Val())
	}
}
