package sdk_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/client"
	"github.com/tenure-dev/tenure/tests/rig"
)

// election is two candidate processes, of which ann leads and bob waits.
type election struct {
	*world
	ann, bob *rig.Process
	leaders  <-chan *client.LockHolder
	fence    int64 // of the latest leader
}

func newElection(t *testing.T) *election {
	e := &election{world: newWorld(t)}
	binary := rig.Build(t, "./tests/sdk/testdata/candidate")
	e.leaders, _ = follow(e.direct.WatchLeader(e.ctx, "boss"))
	require.Nil(t, receive(t, e.leaders))
	e.ann = rig.StartProcess(t, rig.ProcessOptions{Binary: binary, Args: []string{e.a.Addr, "ann"}})
	e.requireNextLeader(e.ann, "ann")
	e.bob = rig.StartProcess(t, rig.ProcessOptions{Binary: binary, Args: []string{e.b.Addr, "bob"}})
	e.awaitWaiters("boss", 1)
	require.Empty(t, e.bob.Stdout())
	return e
}

func (e *election) requireNextLeader(process *rig.Process, name string) {
	e.t.Helper()
	leader := receive(e.t, e.leaders)
	if leader == nil {
		leader = receive(e.t, e.leaders)
	}
	require.Equal(e.t, name, string(leader.Metadata))
	require.Greater(e.t, leader.Fence, e.fence)
	e.fence = leader.Fence
	process.WaitLine(fmt.Sprint("leading ", e.fence))

	leader, err := e.direct.Leader(e.ctx, "boss")
	require.NoError(e.t, err)
	require.Equal(e.t, e.fence, leader.Fence)
}

func TestKilledLeaderIsSucceeded(t *testing.T) {
	e := newElection(t)
	e.ann.Kill()
	e.requireNextLeader(e.bob, "bob")
}

func TestPausedLeaderIsDeposedAndCampaignsAgain(t *testing.T) {
	e := newElection(t)
	e.ann.Pause()
	e.requireNextLeader(e.bob, "bob")
	e.ann.Resume()
	require.Contains(t, e.ann.WaitLine("deposed"), "the lease is lost")
	e.awaitWaiters("boss", 1)
	e.bob.Kill()
	e.requireNextLeader(e.ann, "ann")
}

func TestRevokedLeaderStepsDownAndCampaignsAgain(t *testing.T) {
	e := newElection(t)
	e.revoke("boss")
	require.Contains(t, e.ann.WaitLine("deposed"), "revoked")
	e.requireNextLeader(e.bob, "bob")
	e.awaitWaiters("boss", 1)
	e.revoke("boss")
	e.requireNextLeader(e.ann, "ann")
}

func TestNextTermWaitsForTheLastToReturn(t *testing.T) {
	w := newWorld(t)
	terms, done := 0, errors.New("done")
	err := renewing(t, w.a.Addr).RunAsLeader(w.ctx, "boss", forever, func(ctx context.Context, fence int64) error {
		if terms++; terms == 2 {
			return done
		}
		_, err := w.direct.RevokeLock(w.ctx, "boss", fence, client.RevokeLockOptions{Force: true})
		require.NoError(t, err)
		requireEnds(t, ctx, client.ErrLeaseLost)
		w.awaitFree("boss")
		require.Equal(t, 1, terms)
		return nil
	})
	require.Equal(t, done, err)
	leader, err := w.direct.Leader(w.ctx, "boss")
	require.NoError(t, err)
	require.Nil(t, leader, "it resigned")
}

func TestCampaignOutlastsAnOutageAndEndsWithItsContext(t *testing.T) {
	w := newWorld(t)
	attempts := 0
	c := connect(t, w.a.Addr, client.Config{RetryFor: time.Nanosecond, DialOptions: intercept("AcquireLock", func(_ any, send func() error) error {
		if attempts++; attempts <= 2 {
			return errCut
		}
		return send()
	})})
	ctx, cancel := context.WithCancel(w.ctx)
	defer cancel()
	err := c.RunAsLeader(ctx, "boss", forever, func(ctx context.Context, _ int64) error {
		cancel()
		return ctx.Err()
	})
	require.Equal(t, context.Canceled, err)
	require.Equal(t, 3, attempts)
	require.Empty(t, w.state("boss").Holders)
}

func TestHopelessCampaignIsAnError(t *testing.T) {
	w := newWorld(t)
	for _, options := range []client.LockOptions{{Shared: true}, {MaxHolders: 1}, {TTL: time.Millisecond}} {
		require.ErrorIs(t, w.direct.RunAsLeader(w.ctx, "boss", options, nil), client.ErrInvalidArgument)
	}
}
