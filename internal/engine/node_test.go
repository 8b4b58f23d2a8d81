package engine

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/tests/rig"
)

func awaitSubscribers(t *testing.T, node *rig.Redis, count int64) {
	t.Helper()
	rig.Eventually(t, "a subscription", func() bool {
		return node.Client.PubSubNumSub(t.Context(), store.WakeChannel).Val()[store.WakeChannel] == count
	})
}

func TestWakeUpsResumeAfterAReconnection(t *testing.T) {
	t.Parallel()
	e, node, proxy := proxied(t, Config{})
	requireWakeUps(t, e, "first")
	proxy.CutAll()
	requireWakeUps(t, e, "after a cut")
	node.Restart()
	requireWakeUps(t, e, "after a restart")
}

func TestSilentSubscriptionIsReplaced(t *testing.T) {
	t.Parallel()
	e, node, proxy := proxied(t, Config{Timeout: DefaultTimeout})
	awaitSubscribers(t, node, 1)
	successor := rig.StartRedis(t, rig.RedisOptions{})
	node.Pause()
	proxy.SetTarget(successor.Addr)
	requireWakeUps(t, e, "topic")
}

func TestDeniedChannelIsLoggedAndFailsNoScript(t *testing.T) {
	onEveryBuild(t, func(t *testing.T, build rig.RedisOptions) {
		build.User, build.Password, build.Rules = "tenure", "secret", "~* resetchannels +@all"
		var log logBook
		e := open(t, Config{URL: rig.StartRedis(t, build).URL(), Logger: log.logger()})
		run(t, e, on(wakeScript, "a", "a"))
		rig.Eventually(t, "a warning", func() bool { return strings.Contains(log.String(), "may not subscribe") })
	})
}

// requireWakeUps publishes until a waiting call is woken, since a message that is sent during a reconnection is lost.
func requireWakeUps(t *testing.T, e *Engine, topic string) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var attempts atomic.Int64
	wait := store.Wait{Partition: space.Locate(topic).Partition, Topics: []string{topic}, Timeout: store.Forever}
	go func() {
		_ = e.store.Await(ctx, wait, func(bool) (store.Next, error) {
			attempts.Add(1)
			return store.RetryWithoutRecheck(store.Forever), nil
		})
	}()
	rig.Eventually(t, "a wake-up", func() bool {
		_, _ = e.store.Run(ctx, on(wakeScript, topic, topic))
		return attempts.Load() > 1
	})
}

func TestScriptWakesAWaitingCall(t *testing.T) {
	onEveryStore(t, func(t *testing.T, e *Engine) { requireWakeUps(t, e, "topic") })
}
