package events

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/client"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

func TestConsumerGoesOnAndReportsTheGapWhenRedisForgets(t *testing.T) {
	for _, loss := range []string{"restarted empty", "flushed"} {
		t.Run(loss, func(t *testing.T) {
			t.Parallel()
			ctx, redis := suite.Context(t), rig.StartRedis(t, rig.RedisOptions{Volatile: true})
			server := suite.StartServer(t, "--redis", redis.URL(), "--acks", "none", "--recovery-period", "1s")
			sdk := suite.Connect(t, server.Addr, client.Config{RetryFor: rig.Patience})
			settings := client.EventGroupOptions{ClaimTTL: time.Hour, MaxAttempts: 7, OnlyNew: true}
			require.NoError(t, suite.ErrorOf(sdk.SetEventGroup(ctx, name, group, settings)))

			handled, gaps := make(chan string, 10), make(chan error, 10)
			options := client.ConsumeEventsOptions{OnError: func(err error) {
				if errors.Is(err, client.ErrEventsLost) {
					gaps <- err
				}
			}}
			wait := startConsumer(ctx, sdk, options, func(_ context.Context, e client.Event) error {
				handled <- string(e.Payload)
				return nil
			})
			deliver := func(payload string) {
				require.NoError(t, suite.ErrorOf(sdk.PublishEvent(ctx, name, []byte(payload), client.PublishEventOptions{})))
				require.Equal(t, payload, receive(t, handled))
			}
			deliver("before")

			if loss == "flushed" {
				require.NoError(t, redis.Client.FlushAll(ctx).Err())
			} else {
				redis.Restart()
			}
			deliver("after")
			require.Len(t, gaps, 1)
			stream, err := sdk.GetEventStream(ctx, name)
			require.NoError(t, err)
			require.Equal(t, settings.ClaimTTL, stream.Groups[0].ClaimTTL)
			require.Equal(t, settings.MaxAttempts, stream.Groups[0].MaxAttempts)

			// A group that is deleted on purpose stays deleted.
			require.NoError(t, suite.ErrorOf(sdk.DeleteEventGroup(ctx, name, group)))
			require.ErrorIs(t, wait(), client.ErrEventGroupNotFound)
			stream, err = sdk.GetEventStream(ctx, name)
			require.NoError(t, err)
			require.Empty(t, stream.Groups)
			require.Len(t, gaps, 1)
		})
	}
}
