package server

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestBatchCallEndsAsAContextDoes(t *testing.T) {
	ends := map[string]struct {
		end  func(c *batchCall, hangUp func())
		want error
	}{
		"cancelled":       {func(c *batchCall, _ func()) { c.cancel() }, context.Canceled},
		"stream ended":    {func(_ *batchCall, hangUp func()) { hangUp() }, context.Canceled},
		"deadline passed": {func(*batchCall, func()) { time.Sleep(time.Minute) }, context.DeadlineExceeded},
	}
	for name, e := range ends {
		for _, watched := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					stream, hangUp := context.WithCancel(context.WithValue(t.Context(), callerKey{}, "caller"))
					defer hangUp()
					c := &batchCall{stream: &batch{ctx: stream}, deadline: time.Now().Add(time.Minute)}
					var ctx context.Context = c
					if watched {
						var cancel func()
						ctx, cancel = context.WithCancel(c)
						defer cancel()
					}
					require.NoError(t, ctx.Err())
					require.Equal(t, "caller", ctx.Value(callerKey{}))
					require.Equal(t, watched, c.watched != nil)

					e.end(c, hangUp)
					synctest.Wait()
					require.ErrorIs(t, ctx.Err(), e.want)
					require.ErrorIs(t, context.Cause(ctx), e.want)
					<-ctx.Done()
				})
			})
		}
	}
}
