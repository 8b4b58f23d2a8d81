package engine

import (
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/tests/rig"
)

func TestNoAnswerIsGivenBeforeItsStateIsReplicated(t *testing.T) {
	onEveryBuild(t, func(t *testing.T, build rig.RedisOptions) {
		pair := rig.StartPair(t, build)
		config := Config{URL: pair.Primary.URL(), Policy: oneReplica, Timeout: DefaultTimeout}
		writer, reader := open(t, config), open(t, config)
		runEventually(t, writer, once("first", "a"))
		require.Equal(t, "1", tell(t, pair.Replica, "GET", keyOf("a")))
		runEventually(t, reader, on(readScript, "a"))

		// A paused replica stays connected, and has acknowledged all that the reader's connection ever wrote.
		pair.Replica.Pause()
		err := fails(t, writer, once("second", "a"))
		require.ErrorIs(t, err, store.ErrTooFewReplicas)
		require.ErrorContains(t, err, "0 of the 1 required")
		require.ErrorIs(t, fails(t, reader, on(readScript, "a")), store.ErrTooFewReplicas, "a read")
		require.ErrorIs(t, fails(t, reader, once("second", "a")), store.ErrTooFewReplicas, "a replay")

		pair.Replica.Resume()
		require.EqualValues(t, 2, runEventually(t, reader, once("second", "a")).Int(0), "a time-out keeps the write")
	})
}

func TestBarrierGivesWaitSomethingToWaitFor(t *testing.T) {
	onEveryBuild(t, func(t *testing.T, build rig.RedisOptions) {
		pair := rig.StartPair(t, build)
		pair.Replica.Pause()
		ctx := t.Context()
		var acks *redis.Cmd
		_, err := pair.Primary.Client.Pipelined(ctx, func(pipe redis.Pipeliner) error {
			pipe.Eval(ctx, barrierScript, []string{"barrier"})
			acks = pipe.Do(ctx, "WAIT", 1, 50)
			return nil
		})
		require.NoError(t, err, "a time-out is a count, not an error")
		require.EqualValues(t, 0, acks.Val())
		require.EqualValues(t, 0, tell(t, pair.Primary, "DBSIZE"), "the barrier leaves no key")
	})
}

func TestBarrierWorksWhenMemoryIsFull(t *testing.T) {
	onEveryBuild(t, func(t *testing.T, build rig.RedisOptions) {
		pair := rig.StartPair(t, build)
		e := open(t, Config{URL: pair.Primary.URL(), Policy: oneReplica})
		run(t, e, on(countScript, "a"))
		tell(t, pair.Primary, "CONFIG", "SET", "maxmemory", 1)
		require.Equal(t, "1", run(t, e, on(readScript, "a")).Text(0))
	})
}

func TestReplicaIsNotBelievedAndTheAddressIsResolvedAgain(t *testing.T) {
	onEveryBuild(t, func(t *testing.T, build rig.RedisOptions) {
		pair := rig.StartPair(t, build)
		endpoint := rig.StartProxy(t, pair.Primary.Addr)
		e := open(t, Config{URL: pair.Primary.URLVia(endpoint.Addr)})
		run(t, e, on(readScript, "a"))

		pair.Promote()
		pair.Rejoin()
		require.EqualError(t, fails(t, e, on(readScript, "a")), "the store is unavailable: the Redis node is a replica")

		endpoint.SetTarget(pair.Primary.Addr)
		require.EqualValues(t, 1, run(t, e, on(countScript, "a")).Int(0))
	})
}

func TestPrimaryWithoutReplicasIsResolvedAgain(t *testing.T) {
	t.Parallel()
	old, successor := rig.StartPair(t, rig.RedisOptions{}), rig.StartPair(t, rig.RedisOptions{})
	endpoint := rig.StartProxy(t, old.Primary.Addr)
	e := open(t, Config{URL: old.Primary.URLVia(endpoint.Addr), Policy: oneReplica, Timeout: DefaultTimeout})

	// The old primary is never demoted, and its connections stay healthy.
	old.Replica.Kill()
	endpoint.SetTarget(successor.Primary.Addr)
	runEventually(t, e, once("id", "a"))
	require.Equal(t, "1", tell(t, successor.Replica, "GET", keyOf("a")))
	awaitSubscribers(t, successor.Primary, 1)
}
