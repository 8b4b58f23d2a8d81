package rig_test

import (
	"context"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	health "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/tenure-dev/tenure/tests/rig"
)

func proxiedRedis(t *testing.T) (*rig.Redis, *rig.Proxy, *redis.Client) {
	t.Parallel()
	r := rig.StartRedis(t, rig.RedisOptions{})
	proxy := rig.StartProxy(t, r.Addr)
	return r, proxy, dial(t, r.URLVia(proxy.Addr))
}

func inBackground(call func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- call() }()
	return result
}

func TestProxyDropsOnlyTheMarkedReplyOfAPipeline(t *testing.T) {
	r, proxy, client := proxiedRedis(t)
	ctx := t.Context()
	trap := proxy.DropReply("marked")
	pipe := client.Pipeline()
	pipe.Set(ctx, "big", strings.Repeat("x", 1<<20), 0)
	before, marked := pipe.ConfigGet(ctx, "*"), pipe.Incr(ctx, "marked")
	_, _ = pipe.Exec(ctx)

	trap.Wait()
	require.NotEmpty(t, before.Val())
	require.Error(t, marked.Err())
	require.Equal(t, "1", r.Client.Get(ctx, "marked").Val())
	require.EqualValues(t, 2, client.Incr(ctx, "marked").Val(), "a trap fires once")
}

func TestProxyWaitsUntilTheMarkedCommandHasRun(t *testing.T) {
	r, proxy, client := proxiedRedis(t)
	ctx := t.Context()
	proxy.DropReply("script") // Its first answer is NOSCRIPT.
	require.Error(t, redis.NewScript("return redis.call('INCR', KEYS[1])").Run(ctx, client, []string{"script"}).Err())
	require.Equal(t, "1", r.Client.Get(ctx, "script").Val())

	proxy.DropReply("queued")
	conn := client.Conn()
	require.NoError(t, conn.Do(ctx, "MULTI").Err())
	require.NoError(t, conn.Do(ctx, "INCR", "queued").Err())
	require.Error(t, conn.Do(ctx, "EXEC").Err())
	require.Equal(t, "1", r.Client.Get(ctx, "queued").Val())
}

func TestProxyHoldsAReply(t *testing.T) {
	r, proxy, client := proxiedRedis(t)
	trap := proxy.HoldReply("held")
	result := inBackground(func() error { return client.Incr(t.Context(), "held").Err() })
	trap.Wait()
	require.Equal(t, "1", r.Client.Get(t.Context(), "held").Val())
	require.NoError(t, client.Ping(t.Context()).Err(), "other connections go on")
	require.Empty(t, result)
	trap.Release()
	require.NoError(t, <-result)
}

func TestProxyBlackHoleIsSilentAndDeliversLate(t *testing.T) {
	r, proxy, client := proxiedRedis(t)
	proxy.BlackHole()
	conn, err := net.Dial("tcp", proxy.Addr)
	require.NoError(t, err)
	_, err = conn.Write([]byte("INCR late\r\n"))
	require.NoError(t, err)
	require.NoError(t, conn.Close())
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	var silence net.Error
	require.ErrorAs(t, client.Incr(ctx, "other").Err(), &silence)
	require.True(t, silence.Timeout())
	require.Empty(t, keys(t, r))

	proxy.Heal()
	rig.Eventually(t, "the late write", func() bool { return r.Client.Get(t.Context(), "late").Val() == "1" })
	require.NoError(t, client.Ping(t.Context()).Err())
}

func TestProxyDelaysReplies(t *testing.T) {
	_, proxy, client := proxiedRedis(t)
	const delay = 100 * time.Millisecond
	proxy.DelayReplies(delay)
	start := time.Now()
	require.NoError(t, client.Ping(t.Context()).Err())
	require.GreaterOrEqual(t, time.Since(start), delay)
}

func TestProxySwitchesItsTarget(t *testing.T) {
	first, proxy, client := proxiedRedis(t)
	second := rig.StartRedis(t, rig.RedisOptions{})
	proxy.SetTarget(second.Addr)
	require.NoError(t, client.Incr(t.Context(), "before").Err())
	proxy.CutAll()
	rig.Eventually(t, "a new connection", func() bool { return client.Incr(t.Context(), "after").Err() == nil })
	require.Equal(t, []string{"before"}, keys(t, first))
	require.Equal(t, []string{"after"}, keys(t, second))
}

func TestProxyDropsOnlyPublishedMessages(t *testing.T) {
	r, proxy, _ := proxiedRedis(t)
	ctx := t.Context()
	for i, protocol := range []int{2, 3} {
		proxy.DropMessages(true)
		sub := dial(t, r.URLVia(proxy.Addr), func(o *redis.Options) { o.Protocol = protocol }).Subscribe(ctx, "news")
		_, err := sub.Receive(ctx)
		require.NoError(t, err)
		require.NoError(t, r.Client.Publish(ctx, "news", "lost").Err())
		rig.Eventually(t, "the loss", func() bool { return proxy.DroppedMessages() > i })

		proxy.DropMessages(false)
		require.NoError(t, r.Client.Publish(ctx, "news", "kept").Err())
		message, err := sub.ReceiveMessage(ctx)
		require.NoError(t, err)
		require.Equal(t, "kept", message.Payload)
		require.NoError(t, sub.Close())
	}
}

// gatedHealth answers a check of "slow" only once its gate is closed.
type gatedHealth struct {
	health.UnimplementedHealthServer
	entered  atomic.Bool
	gate     chan struct{}
	answered atomic.Bool
}

func (s *gatedHealth) Check(_ context.Context, req *health.HealthCheckRequest) (*health.HealthCheckResponse, error) {
	if strings.HasSuffix(req.GetService(), "slow") {
		s.entered.Store(true)
		<-s.gate
		s.answered.Store(true)
	}
	return &health.HealthCheckResponse{}, nil
}

func TestProxyDropsOnlyTheRealAnswerOnHTTP2(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", rig.FreeAddr(t))
	require.NoError(t, err)
	service, server := &gatedHealth{gate: make(chan struct{})}, grpc.NewServer()
	health.RegisterHealthServer(server, service)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	proxy := rig.StartProxy(t, listener.Addr().String())
	conn, err := grpc.NewClient(proxy.Addr, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer func() { _ = conn.Close() }()
	check := func(name string) error {
		_, err := health.NewHealthClient(conn).Check(t.Context(), &health.HealthCheckRequest{Service: name})
		return err
	}

	// The padding puts the marker across the end of the first 16 KiB frame, after
	// gRPC's prefix of 5 bytes and the field's of 3.
	trap := proxy.DropReply("slow")
	result := inBackground(func() error { return check(strings.Repeat("x", 16<<10-10) + "slow") })
	rig.Eventually(t, "the marked call to arrive", service.entered.Load)
	require.NoError(t, check("quick"), "another stream's answer passes")
	close(service.gate)
	require.Equal(t, codes.Unavailable, status.Code(<-result))
	trap.Wait()
	require.True(t, service.answered.Load())
}
