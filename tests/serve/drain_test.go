package serve_test

import (
	"context"
	"iter"
	"net"
	"net/http"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tenure-dev/tenure/client"
	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

// neverCut makes a server that exits only by draining, so that no test needs a stopwatch.
const neverCut = "--drain-timeout=1h"

func TestSIGTERMWithHoldersWaitersAndWatchers(t *testing.T) {
	t.Parallel()
	redis := rig.StartRedis(t, rig.RedisOptions{})
	a, b := suite.StartServer(t, "--redis", redis.URL(), neverCut), suite.StartServer(t, "--redis", redis.URL())
	// The early callers know one address, which leads first to a and then to b. So they are surely on a, and they come
	// back after the late caller has joined the queue.
	front := rig.StartProxy(t, a.Addr)
	ctx, early, late := suite.Context(t), connect(t, &rig.Server{Addr: front.Addr}), connect(t, b)

	holder, err := early.Lock(ctx, "a", client.LockOptions{TTL: time.Hour})
	require.NoError(t, err)
	next, stop := iter.Pull2(early.WatchLock(ctx, "a"))
	defer stop()
	_, err, _ = next()
	require.NoError(t, err)
	var waiters errgroup.Group
	order := make(chan int, 4)
	for place, c := range []*client.Client{early, early, early, late} {
		waiters.Go(func() error {
			return c.WithLock(ctx, "a", client.LockOptions{}, func(context.Context, int64) error { order <- place; return nil })
		})
		rig.Eventually(t, "a place in the queue", func() bool {
			state, _ := late.GetLock(ctx, "a")
			return state.Waiters == place+1
		})
	}

	front.SetTarget(b.Addr)
	require.Zero(t, a.Terminate())
	awaitMetric(t, b, "tenure_lock_waiters", 4)
	require.NoError(t, holder.Context().Err())
	require.Empty(t, order)
	require.NoError(t, holder.Unlock(ctx))
	require.NoError(t, waiters.Wait())
	require.Equal(t, []int{0, 1, 2, 3}, []int{<-order, <-order, <-order, <-order})
	for free := false; !free; {
		state, err, _ := next()
		require.NoError(t, err)
		free = len(state.Holders) == 0
	}
}

func TestADrainEndsWaitsAndFinishesRunningCalls(t *testing.T) {
	t.Parallel()
	redis := rig.StartRedis(t, rig.RedisOptions{})
	proxy := rig.StartProxy(t, redis.Addr)
	s := suite.StartServer(t, "--redis", redis.URLVia(proxy.Addr), "--redis-timeout=5m", neverCut)
	ctx, stubs, health := suite.Context(t), suite.Dial(t, s.Addr, ""), watchHealth(t, s, "")
	acquire(t, stubs, "a")
	begin := func() error {
		_, err := stubs.Operations.BeginOperation(ctx, &tenurev1.BeginOperationRequest{Key: "a", ClaimTtl: hour, Wait: hour})
		return err
	}
	require.NoError(t, begin())
	watch, err := stubs.Locks.WatchLock(ctx, &tenurev1.WatchLockRequest{Name: "a"})
	require.NoError(t, err)
	_, err = watch.Recv()
	require.NoError(t, err)
	blocked := []<-chan error{
		background(begin),
		background(func() error { return waitFor(t, stubs, "a") }),
		background(func() error { _, err := watch.Recv(); return err }),
	}
	awaitMetric(t, s, "tenure_lock_waiters", 1)
	awaitMetric(t, s, `tenure_open_calls{method="BeginOperation"}`, 1)
	trap := proxy.HoldReply("slow-call")
	running := background(func() error { return waitFor(t, stubs, "slow-call") })
	trap.Wait()

	s.Signal(syscall.SIGTERM)
	awaitStatus(t, health, notServing)
	awaitMetric(t, s, "tenure_ready", 0)
	code, _ := admin(t, s, "/livez")
	require.Equal(t, http.StatusOK, code)
	trap.Release()

	require.NoError(t, <-running)
	for _, call := range blocked {
		suite.RequireReason(t, <-call, codes.Unavailable, tenurev1.ErrorReason_ERROR_REASON_DRAINING)
	}
	require.Zero(t, s.Wait())
}

// stuck gives a server with a call that Redis will not answer, a stream that nobody will end, and a connection that
// says nothing.
func stuck(t *testing.T, args ...string) (*rig.Server, <-chan error) {
	redis := rig.StartRedis(t, rig.RedisOptions{})
	proxy := rig.StartProxy(t, redis.Addr)
	s := suite.StartServer(t, append(args, "--redis", redis.URLVia(proxy.Addr), "--redis-timeout=5m")...)
	stubs, trap := suite.Dial(t, s.Addr, ""), proxy.HoldReply("slow-call")
	_, err := tenurev1.NewBatchServiceClient(stubs.Conn).Batch(suite.Context(t))
	require.NoError(t, err)
	running := background(func() error { return waitFor(t, stubs, "slow-call") })
	trap.Wait()
	proxy.BlackHole()
	silent, err := net.Dial("tcp", s.Addr)
	require.NoError(t, err)
	t.Cleanup(func() { _ = silent.Close() })
	return s, running
}

func TestTheDrainIsBounded(t *testing.T) {
	t.Parallel()
	s, running := stuck(t, "--drain-timeout=200ms")
	require.Zero(t, s.Terminate())
	require.Contains(t, s.Output(), "ran out of time")
	require.Equal(t, codes.Unavailable, status.Code(<-running))
}

func TestASecondSignalEndsTheDrain(t *testing.T) {
	t.Parallel()
	s, _ := stuck(t, neverCut)
	s.Signal(syscall.SIGTERM)
	s.WaitLine("draining")
	require.Equal(t, -1, s.Terminate())
}

func TestARollingRestartLosesNoLeaseAndFailsNoCall(t *testing.T) {
	t.Parallel()
	redis := rig.StartRedis(t, rig.RedisOptions{})
	servers := []*rig.Server{suite.StartServer(t, "--redis", redis.URL(), neverCut), suite.StartServer(t, "--redis", redis.URL(), neverCut)}
	ctx, c := suite.Context(t), connect(t, servers...)
	names := []string{"a", "b", "c", "d", "e", "f", "g", "h"}
	leases, err := c.LockAll(ctx, names, client.LockOptions{TTL: time.Hour})
	require.NoError(t, err)

	var (
		workers       errgroup.Group
		done          atomic.Bool
		turns, inside atomic.Int64
		overlaps      atomic.Int64
	)
	work := func(ctx context.Context, _ int64) error {
		overlaps.Add(inside.Add(1) - 1)
		time.Sleep(5 * time.Millisecond) // the work itself
		inside.Add(-1)
		turns.Add(1)
		return context.Cause(ctx)
	}
	for range 4 {
		workers.Go(func() (err error) {
			for err == nil && !done.Load() {
				err = c.WithLock(ctx, "busy", client.LockOptions{}, work)
			}
			return err
		})
	}
	for i := range 4 {
		s, before := servers[i%2], turns.Load()
		require.Zero(t, s.Terminate())
		s.Restart()
		awaitMetric(t, s, `tenure_open_calls{method="Watch"}`, 2) // Both of the client's lanes have found it again.
		rig.Eventually(t, "work to go on", func() bool { return turns.Load() > before+10 })
		restarted := time.Now()
		for _, name := range names {
			rig.Eventually(t, "a renewal", func() bool {
				age := time.Since(restarted)
				state, err := c.GetLock(ctx, name)
				require.NoError(t, err)
				return state.Holders[0].Remaining > time.Hour-age
			})
		}
	}
	done.Store(true)

	require.NoError(t, workers.Wait())
	require.Zero(t, overlaps.Load())
	require.NoError(t, context.Cause(leases.Context()))
	for _, name := range names {
		state, err := c.GetLock(ctx, name)
		require.NoError(t, err)
		require.Len(t, state.Holders, 1)
		require.Equal(t, leases.Fence(name), state.Holders[0].Fence)
	}
}
