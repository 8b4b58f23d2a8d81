package ids

import (
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"google.golang.org/grpc"

	"github.com/tenure-dev/tenure/client"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

var twoLetters = client.ShortCodeOptions{Length: 2, BlockSize: 500}

func TestBase62(t *testing.T) {
	for _, c := range []struct {
		id    int64
		width int
		want  string
	}{
		{1_000_000, 6, "004C92"}, {1_000_000, 2, "4C92"}, {0, 0, "0"}, {35, -1, "Z"}, {61, 0, "z"}, {62, 0, "10"},
		{math.MaxInt64, 0, "AzL8n0Y58m7"},
	} {
		assert.Equal(t, c.want, client.Base62(c.id, c.width))
	}
	assert.Panics(t, func() { client.Base62(-1, 6) })
}

func draw[Item any](ctx context.Context, t *testing.T, n int, next func(context.Context) (Item, error)) (items []Item) {
	for range n {
		item, err := next(ctx)
		if !assert.NoError(t, err) {
			break
		}
		items = append(items, item)
	}
	return items
}

func sequencesHandOutEachIDOnce(t *testing.T, env *suite.Env) {
	drawn := make([][]int64, 8)
	var users sync.WaitGroup
	for i, address := range []string{env.Addrs[0], env.Addrs[len(env.Addrs)-1]} {
		sequence := env.SDK(t, address).Sequence(name, client.SequenceOptions{BlockSize: 30, AtLeast: 5000})
		for j := range 4 {
			users.Go(func() { drawn[4*i+j] = draw(env.Ctx, t, 100, sequence.Next) })
		}
	}
	users.Wait()
	for _, ids := range drawn {
		assert.IsIncreasing(t, ids)
	}
	all := slices.Concat(drawn...)
	require.Equal(t, 800, distinct(all))
	assert.EqualValues(t, 5000, slices.Min(all))
	assert.Less(t, slices.Max(all), int64(5000+800+4*30), "each holds at most two blocks")
}

func shortCodesEndWithAClearError(t *testing.T, env *suite.Env) {
	pool := env.SDK(t, env.Addrs[0]).ShortCodes(name, twoLetters)
	assert.Equal(t, twoLetterCodes, distinct(draw(env.Ctx, t, twoLetterCodes, pool.Next)))
	assert.ErrorIs(t, suite.ErrorOf(pool.Next(env.Ctx)), client.ErrIDsExhausted)
}

// attempts counts the attempts of a client's calls, as they end.
type attempts struct{ answered, failed atomic.Int64 }

func (a *attempts) connect(t *testing.T, address string) *client.Client {
	count := func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		err := invoke(ctx, method, request, reply, conn, options...)
		if err == nil {
			a.answered.Add(1)
		} else {
			a.failed.Add(1)
		}
		return err
	}
	return suite.Connect(t, address, client.Config{DialOptions: []grpc.DialOption{grpc.WithChainUnaryInterceptor(count)}})
}

func TestSDKGoesOnThroughARedisOutage(t *testing.T) {
	t.Parallel()
	redis := rig.StartRedis(t, rig.RedisOptions{})
	var calls attempts
	c, ctx := calls.connect(t, suite.StartServer(t, "--redis", redis.URL()).Addr), t.Context()
	sequence, pool := c.Sequence(name, client.SequenceOptions{BlockSize: 50}), c.ShortCodes(name, client.ShortCodeOptions{BlockSize: 50})
	ids, codes := draw(ctx, t, 1, sequence.Next), draw(ctx, t, 1, pool.Next)
	rig.Eventually(t, "a second block of each", func() bool { return calls.answered.Load() == 4 })

	redis.Kill()
	failed := calls.failed.Load()
	ids, codes = append(ids, draw(ctx, t, 99, sequence.Next)...), append(codes, draw(ctx, t, 99, pool.Next)...)
	rig.Eventually(t, "a prefetch to fail", func() bool { return calls.failed.Load() > failed })
	hurried, cancel := context.WithTimeout(ctx, brief)
	defer cancel()
	assert.ErrorIs(t, suite.ErrorOf(sequence.Next(hurried)), context.DeadlineExceeded)

	redis.Restart()
	ids, codes = append(ids, draw(ctx, t, 100, sequence.Next)...), append(codes, draw(ctx, t, 100, pool.Next)...)
	require.Equal(t, 200, distinct(ids))
	assert.IsIncreasing(t, ids)
	assert.EqualValues(t, 200, ids[199])
	assert.Equal(t, 200, distinct(codes))
}

func TestCloseEndsAPrefetchAndLeavesNoGoroutine(t *testing.T) {
	redis := rig.StartRedis(t, rig.RedisOptions{})
	server := suite.StartServer(t, "--redis", redis.URL())
	redis.Kill()
	before := goleak.IgnoreCurrent()
	var calls attempts
	c := calls.connect(t, server.Addr)
	sequence, pool := c.Sequence(name, client.SequenceOptions{}), c.ShortCodes(name, client.ShortCodeOptions{})

	waiter := make(chan error)
	go func() { waiter <- suite.ErrorOf(sequence.Next(t.Context())) }()
	hurried, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	require.ErrorIs(t, suite.ErrorOf(pool.Next(hurried)), context.DeadlineExceeded)

	require.NoError(t, c.Close())
	assert.ErrorIs(t, <-waiter, client.ErrClosed)
	assert.ErrorIs(t, suite.ErrorOf(pool.Next(t.Context())), client.ErrClosed)
	rig.Eventually(t, "the client's goroutines to end", func() bool { return goleak.Find(before) == nil })
}
