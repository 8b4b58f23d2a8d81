package idempotency_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tenure-dev/tenure/client"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

func (s *site) connect(config client.Config) *client.Client {
	return suite.Connect(s.t, s.toServer.Addr, config)
}

// cancelledBy ends once the trap has caught a reply.
func cancelledBy(parent context.Context, trap *rig.Trap) context.Context {
	ctx, cancel := context.WithCancel(parent)
	go func() {
		defer cancel()
		select {
		case <-trap.Fired():
		case <-parent.Done():
		}
	}()
	return ctx
}

func TestLostReplyHasOneEffect(t *testing.T) {
	s := plainSite(t)
	for hop, proxy := range map[string]*rig.Proxy{"to the server": s.toServer, "to Redis": s.toRedis} {
		t.Run(hop, func(t *testing.T) {
			c := suite.Connect(t, s.toServer.Addr, client.Config{})
			key, o := hop, operation{t, s.ctx, s.direct.Operations, hop}

			begin := proxy.DropReply(key)
			var end *rig.Trap
			_, err := c.Once(s.ctx, key, patient, func(context.Context, client.Attempt) ([]byte, error) {
				end = proxy.DropReply(key)
				return nil, errBusy
			})
			require.Equal(t, errBusy, err)
			begin.Wait()
			end.Wait()
			o.requireState(abandoned, 1)

			worker := renewing(t, s.toServer.Addr, "")
			result, err := worker.Once(s.ctx, key, patient, func(ctx context.Context, attempt client.Attempt) ([]byte, error) {
				proxy.DropReply(key).Wait()
				suite.AwaitRenewal(t, attempt.Deadline)
				end = proxy.DropReply("receipt " + key)
				return []byte("receipt " + key), ctx.Err()
			})
			require.NoError(t, err)
			require.Equal(t, "receipt "+key, string(result))
			end.Wait()
			require.NoError(t, worker.Close())
			o.requireState(completed, 2)

			end = proxy.DropReply(key)
			deleted, err := c.DeleteOperation(s.ctx, key)
			require.NoError(t, err)
			require.True(t, deleted, "the first answer")
			end.Wait()
		})
	}
}

func TestLostRedisReplyNeedsNoRequestID(t *testing.T) {
	s := plainSite(t)
	o := s.operation("anonymous")
	trap := s.toRedis.DropReply(o.key)
	c := o.start(&beginRequest{})
	trap.Wait()
	require.EqualValues(t, 1, c.GetAttempt())

	trap = s.toRedis.DropReply(o.key)
	require.True(t, o.delete(nil))
	trap.Wait()
}

func TestCancelledBeginFreesOnlyAClaimThatNobodyCanRecover(t *testing.T) {
	s := plainSite(t)
	cancelAfterWinning := func(o operation, req *beginRequest) {
		trap := s.toRedis.HoldReply(o.key)
		o.ctx = cancelledBy(s.ctx, trap)
		require.Equal(t, codes.Canceled, status.Code(errorOf(o.begin(req))))
		// This call follows the cancellation on the same connection, and is refused without Redis.
		require.Equal(t, codes.InvalidArgument, status.Code(errorOf(s.operation("").begin(&beginRequest{}))))
		trap.Release()
	}
	recoverable, anonymous, id := s.operation("recoverable"), s.operation("anonymous"), suite.RequestID()
	cancelAfterWinning(recoverable, &beginRequest{RequestId: id})
	require.EqualValues(t, 1, recoverable.start(&beginRequest{RequestId: id}).GetAttempt())

	cancelAfterWinning(anonymous, &beginRequest{})
	require.EqualValues(t, 2, anonymous.await()().GetStarted().GetAttempt())
	recoverable.requireState(inProgress, 1)
}

func TestOnceCancelledAsItWinsFreesTheClaim(t *testing.T) {
	s := plainSite(t)
	c, o := s.connect(client.Config{}), s.operation("cancelled")
	trap := s.toServer.HoldReply(o.key)
	require.ErrorIs(t, errorOf(c.Once(cancelledBy(s.ctx, trap), o.key, patient, numbered)), context.Canceled)
	trap.Release()
	require.EqualValues(t, 2, o.await()().GetStarted().GetAttempt())
}

func TestCancellingOnceAtAnyMomentLeavesNoGoroutine(t *testing.T) {
	// No proxy stands before Redis: its goroutines for a connection that the server opens later would count as leaks.
	server := suite.StartServer(t, "--redis", rig.StartRedis(t, rig.RedisOptions{}).URL())
	before := goleak.IgnoreCurrent()
	c, random := suite.Connect(t, server.Addr, client.Config{}), rand.New(rand.NewPCG(1, 2))
	for i := range 300 {
		key, ran := fmt.Sprint(i), false
		ctx, cancel := context.WithTimeout(t.Context(), time.Duration(random.IntN(2000))*time.Microsecond)
		_, err := c.Once(ctx, key, patient, func(context.Context, client.Attempt) ([]byte, error) {
			ran = true
			return []byte("done"), nil
		})
		cancel()
		if !ran {
			require.ErrorIs(t, err, context.DeadlineExceeded)
			continue
		}
		require.NoError(t, err)
		requireOnce(t, c, key, "done")
	}
	require.NoError(t, c.Close())
	rig.Eventually(t, "the client's goroutines end", func() bool { return goleak.Find(before) == nil })
}

func TestCutOffWorkerStopsBeforeTheTakeover(t *testing.T) {
	s := plainSite(t)
	c, o := s.connect(client.Config{}), s.operation("k")
	result, err := c.Once(s.ctx, "k", client.OnceOptions{ClaimTTL: 3 * time.Second}, func(ctx context.Context, attempt client.Attempt) ([]byte, error) {
		s.toServer.BlackHole()
		successor := o.start(&beginRequest{Wait: long})
		require.Less(t, attempt.Deadline(), time.Now())
		rig.Eventually(t, "the work's context to end", func() bool { return ctx.Err() != nil })
		require.ErrorIs(t, context.Cause(ctx), client.ErrClaimLost)
		require.NoError(t, o.complete(successor, "second"))
		s.toServer.Heal()
		return []byte("first"), nil
	})
	require.ErrorIs(t, err, client.ErrNotRecorded)
	require.ErrorIs(t, err, client.ErrClaimLost)
	require.Equal(t, "first", string(result))
	require.Equal(t, "second", string(o.get().GetResult()))
}

func TestCutOffWorkerIsRecordedIfNobodyTookOver(t *testing.T) {
	s := plainSite(t)
	c, o := s.connect(client.Config{}), s.operation("k")
	_, err := c.Once(s.ctx, "k", client.OnceOptions{ClaimTTL: 2 * time.Second}, func(context.Context, client.Attempt) ([]byte, error) {
		s.toServer.BlackHole()
		rig.Eventually(t, "the claim lapses", func() bool { return o.get().GetState() == abandoned })
		s.toServer.Heal()
		return []byte("late"), nil
	})
	require.NoError(t, err)
	require.Equal(t, "late", string(o.get().GetResult()))
}

func TestOnceReturnsItsResultWhenRedisIsDown(t *testing.T) {
	s := plainSite(t)
	result, err := s.connect(client.Config{RetryFor: time.Second}).Once(s.ctx, "k", patient, func(context.Context, client.Attempt) ([]byte, error) {
		s.redis.Kill()
		return []byte("charged"), nil
	})
	require.ErrorIs(t, err, client.ErrNotRecorded)
	require.ErrorIs(t, err, client.ErrUnavailable)
	require.Equal(t, "charged", string(result))
}

func TestOnceNeverWorksUnderAClaimThatArrivedDead(t *testing.T) {
	s := plainSite(t)
	c, o := s.connect(client.Config{}), s.operation("delayed")
	trap, done := s.toServer.HoldReply(o.key), make(chan error, 1)
	go func() {
		done <- errorOf(c.Once(s.ctx, o.key, client.OnceOptions{ClaimTTL: brief.AsDuration()}, numbered))
	}()
	trap.Wait()
	o.start(&beginRequest{Wait: long})
	trap.Release()
	err := <-done
	require.ErrorIs(t, err, client.ErrClaimLost)
	require.NotErrorIs(t, err, client.ErrNotRecorded, "the work ran")
	o.requireState(inProgress, 2)
}

func TestWaitingOnceMovesOffAStoppingServer(t *testing.T) {
	s := plainSite(t)
	leaving := suite.StartServer(t, "--redis", s.redis.URL())
	s.toServer.SetTarget(leaving.Addr)
	c, o := s.connect(client.Config{}), s.operation("k")
	held := o.start(&beginRequest{})

	var result []byte
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = c.Once(s.ctx, o.key, patient, numbered)
		done <- err
	}()
	s.awaitWaiter(o)
	s.toServer.SetTarget(s.server.Addr)
	require.Zero(t, leaving.Terminate())

	require.NoError(t, o.complete(held, "receipt"))
	require.NoError(t, <-done)
	require.Equal(t, "receipt", string(result))
}
