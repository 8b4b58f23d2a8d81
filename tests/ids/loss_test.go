package ids

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/client"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

func TestSequenceRepeatsNoIDOfItsOwnWhenRedisForgets(t *testing.T) {
	for _, loss := range []string{"restarted empty", "flushed"} {
		t.Run(loss, func(t *testing.T) {
			t.Parallel()
			ctx, redis := suite.Context(t), rig.StartRedis(t, rig.RedisOptions{Volatile: true})
			server := suite.StartServer(t, "--redis", redis.URL(), "--acks", "none")
			sdk := suite.Connect(t, server.Addr, client.Config{RetryFor: rig.Patience})
			orders := sdk.Sequence("orders", client.SequenceOptions{BlockSize: 10})
			last := sdk.Sequence("last", client.SequenceOptions{BlockSize: 1, AtLeast: math.MaxInt64})
			ids := draw(ctx, t, 105, orders.Next)
			require.Equal(t, []int64{math.MaxInt64}, draw(ctx, t, 1, last.Next))

			if loss == "flushed" {
				require.NoError(t, redis.Client.FlushAll(ctx).Err())
			} else {
				redis.Restart()
			}
			require.IsIncreasing(t, append(ids, draw(ctx, t, 100, orders.Next)...))
			require.ErrorIs(t, suite.ErrorOf(last.Next(ctx)), client.ErrIDsExhausted)
		})
	}
}
