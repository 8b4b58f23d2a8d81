package serve_test

import (
	"context"
	"encoding/binary"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding/gzip"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/tenure-dev/tenure/internal/auth"
	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

const (
	heldMemory = "tenure_call_memory_bytes"
	// share is what one namespace's calls may hold under leastMemory.
	leastMemory = "--max-memory=128MiB"
	share       = 24 << 20
)

// openCall sends a call's headers, and no request.
func openCall(ctx context.Context, t *testing.T, stubs *suite.Stubs, method string) grpc.ClientStream {
	stream, err := stubs.Conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method)
	require.NoError(t, err)
	return stream
}

func startWithKeys(t *testing.T) *rig.Server {
	keys := filepath.Join(t.TempDir(), "keys")
	_, err := auth.AddKey(keys, auth.KeySpec{Name: "app", Namespace: "shop", Services: auth.ServiceNames()})
	require.NoError(t, err)
	return suite.StartServer(t, "--keys-file", keys)
}

func TestCallWithoutAKeyIsRefusedBeforeItsRequest(t *testing.T) {
	t.Parallel()
	stubs := suite.Dial(t, startWithKeys(t).Addr, "")
	for _, method := range []string{tenurev1.CounterService_GetCounters_FullMethodName, tenurev1.BatchService_Batch_FullMethodName} {
		err := openCall(suite.Context(t), t, stubs, method).RecvMsg(&tenurev1.GetCountersResponse{})
		suite.RequireReason(t, err, codes.Unauthenticated, tenurev1.ErrorReason_ERROR_REASON_UNAUTHENTICATED)
	}
}

func TestRequestThatIsHeldBackUntilItsKeyIsRemovedIsRefused(t *testing.T) {
	t.Parallel()
	keys, others := filepath.Join(t.TempDir(), "keys"), filepath.Join(t.TempDir(), "keys")
	key, err := auth.AddKey(keys, auth.KeySpec{Name: "app", Namespace: "shop", Services: auth.ServiceNames()})
	require.NoError(t, err)
	_, err = auth.AddKey(others, auth.KeySpec{Name: "other", Namespace: "shop", Services: auth.ServiceNames()})
	require.NoError(t, err)
	s := suite.StartServer(t, "--keys-file", keys)
	ctx := metadata.AppendToOutgoingContext(suite.Context(t), "authorization", "Bearer "+key)
	stubs := suite.Dial(t, s.Addr, "")
	call := openCall(ctx, t, stubs, tenurev1.LockService_AcquireLock_FullMethodName)
	rig.Eventually(t, "the call to be admitted", func() bool { return s.Metric(heldMemory) > 0 })

	require.NoError(t, os.Rename(others, keys))
	rig.Eventually(t, "the key to be refused", func() bool {
		_, err := stubs.Locks.GetLock(ctx, &tenurev1.GetLockRequest{Name: "a"})
		return status.Code(err) == codes.Unauthenticated
	})
	require.NoError(t, call.SendMsg(&tenurev1.AcquireLockRequest{Name: "a"}))
	require.NoError(t, call.CloseSend())
	require.Equal(t, codes.Unauthenticated, status.Code(call.RecvMsg(&tenurev1.AcquireLockResponse{})))
}

func TestSecondRequestOfAUnaryCallIsRefused(t *testing.T) {
	t.Parallel()
	call := openCall(suite.Context(t), t, suite.Dial(t, suite.StartServer(t).Addr, ""), healthv1.Health_Check_FullMethodName)
	for range 2 {
		require.NoError(t, call.SendMsg(&healthv1.HealthCheckRequest{}))
	}
	require.ErrorContains(t, call.RecvMsg(&healthv1.HealthCheckResponse{}), "exactly one request")
}

func TestHealthChecksWithoutAKeyAreSmallAndFew(t *testing.T) {
	t.Parallel()
	s := startWithKeys(t)
	health := healthv1.NewHealthClient(suite.Dial(t, s.Addr, "").Conn)
	for _, options := range [][]grpc.CallOption{nil, {grpc.UseCompressor(gzip.Name)}} {
		_, err := health.Check(suite.Context(t), &healthv1.HealthCheckRequest{Service: strings.Repeat("x", 2000)}, options...)
		require.Equal(t, codes.ResourceExhausted, status.Code(err))
		_, err = health.Check(suite.Context(t), &healthv1.HealthCheckRequest{}, options...)
		require.NoError(t, err)
	}

	ctx, hangUp := context.WithCancel(suite.Context(t))
	defer hangUp()
	var err error
	for watches := 0; err == nil; watches++ {
		require.Less(t, watches, 2100)
		var watch healthv1.Health_WatchClient
		watch, err = health.Watch(ctx, &healthv1.HealthCheckRequest{})
		require.NoError(t, err)
		_, err = watch.Recv()
	}
	requireOverloaded(t, err)
	hangUp()
	awaitMetric(t, s, heldMemory, 0)
}

func TestIdleStreamsUseUpOnlyTheirNamespacesShare(t *testing.T) {
	t.Parallel()
	s := suite.StartServer(t, leastMemory)
	greedy, other := suite.Dial(t, s.Addr, "greedy"), suite.Dial(t, s.Addr, "other")
	lease := acquire(t, greedy, "a")
	awaitMetric(t, s, heldMemory, 0)

	ctx, hangUp := context.WithCancel(suite.Context(t))
	defer hangUp()
	for range 4000 {
		openCall(ctx, t, greedy, tenurev1.BatchService_Batch_FullMethodName)
	}
	awaitMetric(t, s, heldMemory, share)
	requireOverloaded(t, getLock(t, greedy))
	require.NoError(t, renew(t, greedy, lease))
	require.NoError(t, getLock(t, other))
	renewals := openCall(metadata.AppendToOutgoingContext(ctx, "tenure-lane", "lease"), t, greedy, tenurev1.BatchService_Batch_FullMethodName)
	require.NoError(t, renewals.SendMsg(&tenurev1.BatchRequest{Calls: []*tenurev1.BatchCall{{}}}))
	require.NoError(t, renewals.RecvMsg(&tenurev1.BatchResponse{}))

	hangUp()
	awaitMetric(t, s, heldMemory, 0)
}

func TestLargeRequestsAreRefusedByTheirLength(t *testing.T) {
	t.Parallel()
	s := suite.StartServer(t, leastMemory)
	// Each call announces a request of 1 MiB, and never sends it.
	client := &http.Client{Transport: &http.Transport{Protocols: new(http.Protocols)}}
	client.Transport.(*http.Transport).Protocols.SetUnencryptedHTTP2(true)
	ctx, hangUp := context.WithCancel(suite.Context(t))
	defer hangUp()
	const calls, admitted = 30, share/(2<<20) - 1
	refusals := make(chan string, calls)
	for range calls {
		body, sender := net.Pipe()
		context.AfterFunc(ctx, func() { _ = sender.Close() })
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+s.Addr+tenurev1.CacheService_SetCacheEntry_FullMethodName, body)
		require.NoError(t, err)
		request.Header.Set("Content-Type", "application/grpc")
		go func() {
			if response, err := client.Do(request); err == nil {
				refusals <- response.Header.Get("Grpc-Message")
				_ = response.Body.Close()
			}
		}()
		_, err = sender.Write(binary.BigEndian.AppendUint32([]byte{0}, 1<<20))
		require.NoError(t, err)
	}
	for range calls - admitted {
		require.Contains(t, <-refusals, "share of its memory")
	}
	require.LessOrEqual(t, metrics(t, s)[heldMemory], float64(share))
	hangUp()
	awaitMetric(t, s, heldMemory, 0)
}

func TestResponseIsCountedUntilItIsRead(t *testing.T) {
	t.Parallel()
	s := suite.StartServer(t, "--redis", rig.StartRedis(t, rig.RedisOptions{}).URL())
	stubs := suite.Dial(t, s.Addr, "")
	value := make([]byte, 1<<20)
	_, err := tenurev1.NewCacheServiceClient(stubs.Conn).SetCacheEntry(suite.Context(t), &tenurev1.SetCacheEntryRequest{
		Name: "a", Content: &tenurev1.CacheContent{Value: value, Ttl: hour},
	})
	require.NoError(t, err)

	for end, finish := range map[string]func(*suite.Stubs, grpc.ClientStream, context.CancelFunc){
		"read": func(_ *suite.Stubs, call grpc.ClientStream, _ context.CancelFunc) {
			require.NoError(t, call.RecvMsg(&tenurev1.GetCacheEntryResponse{}))
		},
		"cancelled":    func(_ *suite.Stubs, _ grpc.ClientStream, cancel context.CancelFunc) { cancel() },
		"disconnected": func(reader *suite.Stubs, _ grpc.ClientStream, _ context.CancelFunc) { _ = reader.Conn.Close() },
	} {
		awaitMetric(t, s, heldMemory, 0)
		reader := suite.Dial(t, s.Addr, "")
		ctx, cancel := context.WithCancel(suite.Context(t))
		call := openCall(ctx, t, reader, tenurev1.CacheService_GetCacheEntry_FullMethodName)
		require.NoError(t, call.SendMsg(&tenurev1.GetCacheEntryRequest{Name: "a"}))
		require.NoError(t, call.CloseSend())
		_, err = call.Header()
		require.NoError(t, err)
		require.Greater(t, metrics(t, s)[heldMemory], float64(len(value)), end)
		finish(reader, call, cancel)
		awaitMetric(t, s, heldMemory, 0)
		cancel()
	}
}

func TestProbesAreAnsweredWithMoreClientsThanFileDescriptors(t *testing.T) {
	t.Parallel()
	limited := filepath.Join(t.TempDir(), "tenure")
	require.NoError(t, os.WriteFile(limited, []byte("#!/bin/sh\nulimit -n 128\nexec "+rig.Build(t, "./cmd/tenure")+" \"$@\"\n"), 0o700))
	s := rig.StartServerWith(t, rig.ServerOptions{Binary: limited})
	bystander := suite.Dial(t, s.Addr, "bystander")
	lease := acquire(t, bystander, "a")
	for range 150 {
		require.NoError(t, getLock(t, suite.Dial(t, s.Addr, "crowd")))
	}
	code, _ := admin(t, s, "/livez")
	require.Equal(t, http.StatusOK, code)
	require.NoError(t, renew(t, bystander, lease))
	require.EqualValues(t, 96, metrics(t, s)["tenure_connections"])
	require.EqualValues(t, 151-96, metrics(t, s)["tenure_connections_evicted_total"])
}
