package sdk_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/client"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

func TestCallsGiveTheCauseThatReadyzGives(t *testing.T) {
	w := newWorld(t)
	c := connect(t, w.a.Addr+","+rig.FreeAddr(t), client.Config{RetryFor: time.Nanosecond})
	w.redis.Kill()
	var cause string
	rig.Eventually(t, "the server to be unready", func() bool {
		response, err := http.Get("http://" + w.a.AdminAddr + "/readyz")
		require.NoError(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		cause = strings.TrimSpace(string(body))
		return response.StatusCode == http.StatusServiceUnavailable
	})
	says := func(err error, text string) bool {
		return errors.Is(err, client.ErrUnavailable) && strings.HasSuffix(err.Error(), text+cause)
	}
	rig.Eventually(t, "Health to give the cause", func() bool { return says(c.Health(w.ctx), "the server is not ready: ") })
	rig.Eventually(t, "a call to give the cause", func() bool {
		return says(suite.ErrorOf(c.GetLock(w.ctx, "door")), "no server is ready: ")
	})
	rig.Eventually(t, "a stream to give the cause", func() bool {
		_, watch := follow(c.WatchLock(w.ctx, "door"))
		receive(t, watch.done)
		return says(watch.err, "no server is ready: ")
	})
	w.redis.Restart()
	rig.Eventually(t, "service to resume", func() bool { return suite.ErrorOf(c.GetLock(w.ctx, "door")) == nil })
}

func TestRecoveryHoldKeepsWaitersAndRefusesTheRest(t *testing.T) {
	t.Parallel()
	ctx, redis := suite.Context(t), rig.StartRedis(t, rig.RedisOptions{})
	server := suite.StartServer(t, "--redis", redis.URL(), "--recovery-period", "1h")
	// The hold is longer than the first client's RetryFor, and shorter than the second's.
	c, patient := connect(t, server.Addr, client.Config{}), connect(t, server.Addr, client.Config{RetryFor: 2 * time.Hour})
	w := &world{t: t, ctx: ctx, direct: c}
	require.NoError(t, w.lock(c, "before", forever).Unlock(ctx))
	require.NoError(t, redis.Client.FlushAll(ctx).Err())

	requireHold := func(_ any, err error) {
		t.Helper()
		require.ErrorIs(t, err, client.ErrUnavailable)
		require.Regexp(t, `granted for \d+[hm].*Redis has lost writes`, err.Error())
		detail, _ := errors.AsType[*client.Error](err)
		require.Greater(t, detail.RetryAfter, 30*time.Minute)
	}
	result := func(context.Context, client.Attempt) ([]byte, error) { return []byte("done"), nil }
	requireHold(patient.TryLock(ctx, "tried", forever))
	requireHold(patient.Lock(ctx, "tried", client.LockOptions{TTL: time.Hour, Wait: time.Millisecond}))
	requireHold(patient.Once(ctx, "tried", client.OnceOptions{NoWait: true}, result))

	_, _, err := c.ScheduleJob(ctx, "queue", nil, client.JobOptions{})
	require.NoError(t, err)
	lock := beginLock(ctx, c, "door", forever)
	once := begin(func() ([]byte, error) { return c.Once(ctx, "key", client.OnceOptions{}, result) })
	leader := begin(func() (any, error) {
		return nil, c.RunAsLeader(ctx, "throne", forever, func(context.Context, int64) error { return nil })
	})
	working, stop := context.WithCancel(ctx)
	defer stop()
	refusals := make(chan error, 1000)
	worker := begin(func() (any, error) {
		options := client.WorkerOptions{OnError: func(err error) { refusals <- err }}
		return nil, c.RunWorker(working, "queue", options, func(context.Context, client.Job) error { stop(); return nil })
	})
	w.awaitWaiters("door", 1)
	w.awaitWaiters("throne", 1)
	requireHold(nil, receive(t, refusals))
	require.NoError(t, working.Err())

	require.NoError(t, redis.Client.Del(ctx, redis.Client.Keys(ctx, "tenure:v1:{*}:hold").Val()...).Err())
	require.NoError(t, lock.succeeds(t).Unlock(ctx))
	require.Equal(t, "done", string(once.succeeds(t)))
	leader.succeeds(t)
	worker.fails(t, context.Canceled)
	for _, name := range []string{"tried", "door", "throne"} {
		w.awaitFree(name)
	}
}
