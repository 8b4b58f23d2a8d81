package locks

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bsm/redislock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

func bridged(t *testing.T, url string) server { return start(t, url, "--bridge", "default=legacy:") }

func TestBridgeExcludesRedislockClients(t *testing.T) {
	onEachBuild(t, func(t *testing.T, redis *rig.Redis) {
		a, b := bridged(t, redis.URL()), bridged(t, redis.URL())
		var inside, turns atomic.Int64
		work := func(renew func() error) {
			assert.EqualValues(t, 1, inside.Add(1))
			assert.NoError(t, renew())
			turns.Add(1)
			inside.Add(-1)
		}
		direct := func(ctx context.Context) error {
			lock, err := redislock.Obtain(ctx, redis.Client, "legacy:x", long, &redislock.Options{RetryStrategy: redislock.LinearBackoff(3 * time.Millisecond)})
			if err != nil {
				return err
			}
			work(func() error { return lock.Refresh(ctx, long, nil) })
			return lock.Release(ctx)
		}
		through := func(granter, other server) func(context.Context) error {
			return func(ctx context.Context) error {
				w := granter.wait(exclusive("x"))
				if err := w.failure(); err != nil {
					return err
				}
				l := w.resp.Lease
				work(func() error { return errorOf(other.renew(l, long)) })
				return errorOf(other.ReleaseLock(ctx, &tenurev1.ReleaseLockRequest{Name: "x", LeaseId: l.LeaseId}))
			}
		}

		var contenders sync.WaitGroup
		for _, turn := range []func(context.Context) error{direct, direct, direct, through(a, b), through(a, b), through(b, a)} {
			contenders.Go(func() {
				for i := 0; i < 30 && assert.NoError(t, turn(a.ctx)); i++ {
				}
			})
		}
		contenders.Wait()
		assert.EqualValues(t, 180, turns.Load())
		assert.Zero(t, redis.Client.Exists(t.Context(), "legacy:x").Val())
	})
}

func TestBridgedLeaseAndPlainKeyGoTogether(t *testing.T) {
	t.Parallel()
	redis := rig.StartRedis(t, rig.RedisOptions{})
	a, b := bridged(t, redis.URL()), bridged(t, redis.URL())
	obtain := func() (*redislock.Lock, error) {
		return redislock.Obtain(t.Context(), redis.Client, "legacy:x", long, nil)
	}

	plain, err := obtain()
	require.NoError(t, err)
	a.refused(exclusive("x"))
	first, second := a.queue(exclusive("x")), b.queue(exclusive("x"))
	require.NoError(t, plain.Release(t.Context()))
	l := first.granted()
	require.ErrorIs(t, errorOf(obtain()), redislock.ErrNotObtained)

	require.NoError(t, errorOf(b.renew(l, 3*long)))
	assert.Greater(t, redis.Client.PTTL(t.Context(), "legacy:x").Val(), 2*long)
	assert.True(t, b.revoke(l, true))
	l = second.granted()

	// Once the key has lapsed, a redislock client may have had the lock, whether or not it still does.
	require.NoError(t, redis.Client.Del(t.Context(), "legacy:x").Err())
	requireLost(t, errorOf(a.renew(l, long)))
	assert.Empty(t, a.get("x").Holders)
	assert.NoError(t, errorOf(obtain()))
}

func TestBridgeWorksOnACluster(t *testing.T) {
	t.Parallel()
	cluster := rig.StartCluster(t, rig.ClusterOptions{})
	s := bridged(t, cluster.URL())
	for _, name := range []string{"a", "b", "c", "{d}"} {
		key := "legacy:" + name
		l := s.take(exclusive(name))
		require.ErrorIs(t, errorOf(redislock.Obtain(t.Context(), cluster.Primary(key).Client, key, long, nil)), redislock.ErrNotObtained)
		s.release(l)
		require.NoError(t, errorOf(redislock.Obtain(t.Context(), cluster.Primary(key).Client, key, long, nil)))
		s.refused(exclusive(name))
	}
}

func TestInstancesThatDisagreeAboutABridgeRefuse(t *testing.T) {
	t.Parallel()
	redis := rig.StartRedis(t, rig.RedisOptions{})
	requireMismatch := func(err error) {
		t.Helper()
		suite.RequireReason(t, err, codes.FailedPrecondition, tenurev1.ErrorReason_ERROR_REASON_BRIDGE_MISMATCH)
	}
	process := suite.StartServer(t, "--redis", redis.URL())
	without := dial(t, process.Addr)
	earlier := without.take(exclusive("earlier"))

	with := bridged(t, redis.URL())
	l := with.take(exclusive("x"))
	requireMismatch(errorOf(without.try(exclusive("y"))))
	requireMismatch(errorOf(without.renew(l, long)))
	requireMismatch(errorOf(with.renew(earlier, long)))
	dialIn(t, process.Addr, "unbridged").take(exclusive("y"))

	err := errorOf(with.try(shared("y", 0)))
	suite.RequireReason(t, err, codes.InvalidArgument, tenurev1.ErrorReason_ERROR_REASON_INVALID_ARGUMENT)
	assert.ErrorContains(t, err, "bridged")

	otherwise := start(t, redis.URL(), "--bridge", "default=other:")
	requireMismatch(errorOf(otherwise.try(exclusive("y"))))
	requireMismatch(errorOf(otherwise.renew(l, long)))
	requireMismatch(errorOf(with.try(exclusive("y"))))
}

func TestOverlappingBridgePrefixesAreRefused(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		flags []string
		cause string
	}{
		{[]string{"--bridge", "a=ten"}, "overlaps Tenure's own keys"},
		{[]string{"--bridge", "a=tenure:old:"}, "overlaps Tenure's own keys"},
		{[]string{"--bridge", "a="}, "1 to 256 bytes"},
		{[]string{"--bridge", "a=lock:", "--bridge", "b=lock:b:"}, "overlap"},
	} {
		args := append([]string{"serve", "--listen", rig.FreeAddr(t), "--admin-listen", rig.FreeAddr(t)}, c.flags...)
		process := rig.StartProcess(t, rig.ProcessOptions{Binary: rig.Build(t, "./cmd/tenure"), Args: args})
		assert.NotZero(t, process.Wait())
		assert.Contains(t, process.Stderr(), c.cause)
	}
}
