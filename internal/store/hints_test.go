package store

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/tests/rig"
)

func listen(t *testing.T, s *Store, topic string) *Listener {
	t.Helper()
	l, err := s.Listen(space.Locate(topic).Partition, topic)
	require.NoError(t, err)
	t.Cleanup(l.Close)
	return l
}

// requireHints publishes until a hint arrives, since one that is sent during a reconnection is lost.
func requireHints(t *testing.T, s *Store, topic string) {
	t.Helper()
	l := listen(t, s, topic)
	rig.Eventually(t, "a hint", func() bool {
		_, _ = s.Run(t.Context(), on(wakeScript, topic, topic))
		return len(l.channel()) > 0
	})
	require.NoError(t, l.Wait(t.Context(), time.Hour))
}

func awaitSubscribers(t *testing.T, node *rig.Redis, count int64) {
	t.Helper()
	rig.Eventually(t, "a subscription", func() bool {
		return node.Client.PubSubNumSub(t.Context(), hintChannel).Val()[hintChannel] == count
	})
}

func TestHintReachesOnlyItsTopic(t *testing.T) {
	onEveryStore(t, func(t *testing.T, s *Store) {
		other := listen(t, s, "other")
		requireHints(t, s, "topic")
		require.Empty(t, other.channel())
	})
}

func TestHintsResumeAfterAReconnection(t *testing.T) {
	t.Parallel()
	s, node, proxy := proxied(t, Config{})
	requireHints(t, s, "first")
	proxy.CutAll()
	requireHints(t, s, "after a cut")
	node.Restart()
	requireHints(t, s, "after a restart")
}

func TestSilentSubscriptionIsReplaced(t *testing.T) {
	t.Parallel()
	s, node, proxy := proxied(t, Config{Timeout: DefaultTimeout})
	awaitSubscribers(t, node, 1)
	successor := rig.StartRedis(t, rig.RedisOptions{})
	node.Pause()
	proxy.SetTarget(successor.Addr)
	requireHints(t, s, "topic")
}

func TestDeniedChannelIsLoggedAndFailsNoScript(t *testing.T) {
	onEveryBuild(t, func(t *testing.T, build rig.RedisOptions) {
		build.User, build.Password, build.Rules = "tenure", "secret", "~* resetchannels +@all"
		var log logBook
		s := open(t, Config{URL: rig.StartRedis(t, build).URL(), Logger: log.logger()})
		run(t, s, on(wakeScript, "a", "a"))
		rig.Eventually(t, "a warning", func() bool { return strings.Contains(log.String(), "may not subscribe") })
	})
}

func TestWaitEnds(t *testing.T) {
	t.Parallel()
	s := open(t, Config{MaxWaiters: 1})
	l := listen(t, s, "topic")
	_, err := s.Listen(0, "one too many")
	require.ErrorIs(t, err, ErrOverloaded)

	require.NoError(t, l.Wait(t.Context(), time.Millisecond), "at its limit")
	s.Wake("topic")
	require.NoError(t, l.Wait(t.Context(), time.Hour), "on an earlier hint")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, l.Wait(ctx, time.Hour), context.Canceled)
	s.Drain()
	require.ErrorIs(t, l.Wait(t.Context(), time.Hour), ErrDraining)
}

func TestClosingAListenerLeavesTheOthers(t *testing.T) {
	t.Parallel()
	s := open(t, Config{})
	for _, order := range [][]int{{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}} {
		var all [3]*Listener
		for i := range all {
			var err error
			all[i], err = s.Listen(0, "topic")
			require.NoError(t, err)
		}
		for closed, i := range order {
			all[i].Close()
			s.Wake("topic")
			require.Empty(t, all[i].channel(), order)
			for _, other := range order[closed+1:] {
				require.Len(t, all[other].channel(), 1, order)
				<-all[other].channel()
			}
		}
		require.Empty(t, s.hints.listeners)
	}
}
