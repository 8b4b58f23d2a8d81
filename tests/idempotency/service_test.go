package idempotency_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/durationpb"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

func TestService(t *testing.T) {
	suite.Run(t,
		duplicateGetsTheStoredResult, resultsAreKeptExactly, storedResultNeverChanges, fingerprintIsCheckedInEveryState,
		abandonFreesTheClaim, lapsedClaimCompletesButDoesNotExtend, extendNeverShortens, claimOpensOnlyItsOwnOperation,
		retentionFollowsTheClaim, operationIsForgottenAfterItsRetention, deleteForgetsEveryState,
		downstreamKeyNamesTheWork, listingPagesByPrefix,

		oneOfManyDuplicatesStarts, deadWorkerIsTakenOverOnce, lateCompletionRacesTakeover,
		waitersGetTheResult, waiterTakesOverALapsedClaim, waitEndsInProgress,

		repeatedBeginGetsTheSameClaim, repeatedBeginNeverRevivesAClaim, repeatedAbandonSparesTheSuccessor,
		repeatedDeleteSparesTheSuccessor, badInputChangesNothing, limitsAreInclusive,

		onceRunsOnceAmongDuplicates, onceKeepsItsClaimAlive, onceFreesItsClaimAfterAnErrorOrPanic, onceReplaysAFinalError,
		onceStoresAResultAfterCancellation, onceReportsAnUnrecordedResult, onceEndsTheWorkOfALostClaim,
		onceGivesUpOnAnotherWorker, onceRefusesBadOptions, sdkReadsAndDeletesOperations,
	)
}

func duplicateGetsTheStoredResult(t *testing.T, env *suite.Env) {
	a, b := both(t, env, "charge/1")
	require.Nil(t, b.get())

	c := a.start(&beginRequest{})
	require.EqualValues(t, 1, c.GetAttempt())
	require.Equal(t, time.Hour, c.GetTtl().AsDuration())
	requireLeft(t, time.Hour, b.ask(&beginRequest{}).GetInProgress().GetRetryAfter())
	b.requireState(inProgress, 1)
	requireLeft(t, time.Hour, b.get().GetClaimRemaining())

	require.NoError(t, b.complete(c, "receipt"))
	require.Equal(t, "receipt", string(a.ask(&beginRequest{}).GetCompleted().GetResult()))
	a.requireState(completed, 1)
	require.Nil(t, a.get().GetClaimRemaining())
}

func resultsAreKeptExactly(t *testing.T, env *suite.Env) {
	for i, result := range []string{"", "x", "\x00\xff\r\n%d'\"", strings.Repeat("\x00\xfe", 1<<19)} {
		for _, failed := range []bool{false, true} {
			a, b := both(t, env, fmt.Sprint(i, failed))
			c := a.start(&beginRequest{})
			require.NoError(t, a.finish(c, result, failed))
			require.NoError(t, b.finish(c, result, failed), "a repeat")

			replay, read := b.ask(&beginRequest{}).GetCompleted(), b.get()
			require.NotNil(t, replay)
			require.True(t, result == string(replay.GetResult()) && result == string(read.GetResult()), "result %d", i)
			require.Equal(t, failed, replay.GetFailed())
			require.Equal(t, failed, read.GetFailed())
		}
	}
}

func storedResultNeverChanges(t *testing.T, env *suite.Env) {
	a, b := both(t, env, "k")
	c := a.start(&beginRequest{})
	require.NoError(t, a.complete(c, "first"))

	for _, err := range []error{b.complete(c, "second"), b.complete(c, ""), b.finish(c, "first", true)} {
		suite.RequireReason(t, err, codes.FailedPrecondition, tenurev1.ErrorReason_ERROR_REASON_RESULT_MISMATCH)
	}
	requireClaimLost(t, b.abandon(c, nil))
	_, err := b.extend(c, long)
	requireClaimLost(t, err)
	require.Equal(t, "first", string(a.get().GetResult()))
}

// states bring a new operation into each state that it can have, and return its claim.
var states = map[string]func(operation, *beginRequest) *claim{
	"in progress": operation.start,
	"lapsed":      operation.lapsed,
	"abandoned": func(o operation, req *beginRequest) *claim {
		c := o.start(req)
		require.NoError(o.t, o.abandon(c, nil))
		return c
	},
	"completed": func(o operation, req *beginRequest) *claim {
		c := o.start(req)
		require.NoError(o.t, o.complete(c, "result"))
		return c
	},
	"failed": func(o operation, req *beginRequest) *claim {
		c := o.start(req)
		require.NoError(o.t, o.finish(c, "declined", true))
		return c
	},
}

func fingerprintIsCheckedInEveryState(t *testing.T, env *suite.Env) {
	for name, reach := range states {
		a, b := both(t, env, name)
		id := suite.RequestID()
		reach(a, &beginRequest{Fingerprint: []byte("$10"), RequestId: id})
		before := a.get().GetState()
		for _, req := range []*beginRequest{
			{},
			{Fingerprint: []byte("$100"), Wait: long},
			{Fingerprint: []byte("$100"), RequestId: id},
		} {
			_, err := b.begin(req)
			suite.RequireReason(t, err, codes.FailedPrecondition, tenurev1.ErrorReason_ERROR_REASON_FINGERPRINT_MISMATCH)
		}
		a.requireState(before, 1)
	}
}

func abandonFreesTheClaim(t *testing.T, env *suite.Env) {
	a, b := both(t, env, "k")
	first := a.start(&beginRequest{})
	require.NoError(t, b.abandon(first, nil))
	require.NoError(t, a.abandon(first, nil), "a repeat")
	a.requireState(abandoned, 1)
	requireClaimLost(t, a.complete(first, "late"))
	_, err := a.extend(first, long)
	requireClaimLost(t, err)

	require.EqualValues(t, 2, b.start(&beginRequest{}).GetAttempt())
	a.requireLost(first)
	a.requireState(inProgress, 2)
}

func lapsedClaimCompletesButDoesNotExtend(t *testing.T, env *suite.Env) {
	a, b := both(t, env, "k")
	c := a.lapsed(&beginRequest{})
	_, err := b.extend(c, long)
	requireClaimLost(t, err)
	require.NoError(t, b.complete(c, "late but alone"))
	a.requireState(completed, 1)
}

func extendNeverShortens(t *testing.T, env *suite.Env) {
	a, b := both(t, env, "k")
	c := a.start(&beginRequest{})
	for _, ask := range []*durationpb.Duration{durationpb.New(2 * time.Hour), brief, nil} {
		ttl, err := b.extend(c, ask)
		require.NoError(t, err)
		requireLeft(t, 2*time.Hour, durationpb.New(ttl))
		requireLeft(t, 2*time.Hour, a.get().GetClaimRemaining())
	}
}

func claimOpensOnlyItsOwnOperation(t *testing.T, env *suite.Env) {
	mine, _ := both(t, env, "mine")
	other, _ := both(t, env, "other")
	unknown, _ := both(t, env, "unknown")
	abroad := operation{t, env.Ctx, suite.Dial(t, env.Addrs[0], env.Namespace+"-2").Operations, "mine"}
	id := suite.RequestID()
	c := mine.start(&beginRequest{RequestId: id})

	for _, o := range []operation{other, abroad} {
		o.start(&beginRequest{RequestId: id})
		o.requireLost(c)
		o.requireState(inProgress, 1)
	}
	unknown.requireLost(c)
	require.Nil(t, unknown.get())
}

func retentionFollowsTheClaim(t *testing.T, env *suite.Env) {
	a, b := both(t, env, "k")
	c := a.start(&beginRequest{})
	requireLeft(t, 25*time.Hour, b.get().GetRemaining())
	require.NoError(t, a.abandon(c, nil))
	requireLeft(t, 24*time.Hour, b.get().GetRemaining())

	c = a.start(&beginRequest{Retention: durationpb.New(5 * time.Hour)})
	_, err := a.extend(c, durationpb.New(2*time.Hour))
	require.NoError(t, err)
	requireLeft(t, 7*time.Hour, b.get().GetRemaining())
	require.NoError(t, a.complete(c, "result"))
	b.ask(&beginRequest{Retention: durationpb.New(100 * time.Hour)})
	requireLeft(t, 5*time.Hour, b.get().GetRemaining())
}

func operationIsForgottenAfterItsRetention(t *testing.T, env *suite.Env) {
	a, b := both(t, env, "k")
	old := a.start(&beginRequest{Fingerprint: []byte("old"), Retention: durationpb.New(time.Second)})
	sent := time.Now()
	require.NoError(t, a.complete(old, "result"))
	rig.Eventually(t, "the operation is forgotten", func() bool { return b.get() == nil })
	require.Greater(t, time.Since(sent), time.Second-time.Millisecond)

	require.EqualValues(t, 1, b.start(&beginRequest{Fingerprint: []byte("new")}).GetAttempt())
	a.requireLost(old)
}

func deleteForgetsEveryState(t *testing.T, env *suite.Env) {
	for name, reach := range states {
		a, b := both(t, env, name)
		old := reach(a, &beginRequest{Fingerprint: []byte("old")})
		require.True(t, b.delete(nil))
		require.False(t, a.delete(nil))
		require.EqualValues(t, 1, b.start(&beginRequest{Fingerprint: []byte("new")}).GetAttempt())
		a.requireLost(old)
	}
}

func downstreamKeyNamesTheWork(t *testing.T, env *suite.Env) {
	a, b := both(t, env, "ab")
	first := a.lapsed(&beginRequest{Fingerprint: []byte("c")}).GetDownstreamKey()
	require.Len(t, first, 43)
	require.Equal(t, first, b.start(&beginRequest{Fingerprint: []byte("c")}).GetDownstreamKey(), "on a takeover")
	a.delete(nil)
	require.Equal(t, first, b.start(&beginRequest{Fingerprint: []byte("c")}).GetDownstreamKey(), "after the record is gone")

	a.delete(nil)
	shifted, _ := both(t, env, "a")
	abroad := operation{t, env.Ctx, suite.Dial(t, env.Addrs[0], env.Namespace+"-2").Operations, "ab"}
	require.NotContains(t, []string{
		a.start(&beginRequest{Fingerprint: []byte("d")}).GetDownstreamKey(),
		shifted.start(&beginRequest{Fingerprint: []byte("bc")}).GetDownstreamKey(),
		abroad.start(&beginRequest{Fingerprint: []byte("c")}).GetDownstreamKey(),
	}, first)
}

func listingPagesByPrefix(t *testing.T, env *suite.Env) {
	const prefix = "[a]*{x}/"
	for name, reach := range states {
		listed, _ := both(t, env, prefix+name)
		reach(listed, &beginRequest{})
	}
	matchesAsGlob, _ := both(t, env, "a-{x}/other")
	matchesAsGlob.start(&beginRequest{})

	found := map[string]tenurev1.OperationState{}
	req := &tenurev1.ListOperationsRequest{Prefix: prefix, PageSize: 2}
	for page := 0; page == 0 || req.PageToken != ""; page++ {
		resp, err := []*suite.Stubs{env.A, env.B}[page%2].Operations.ListOperations(env.Ctx, req)
		require.NoError(t, err)
		require.LessOrEqual(t, len(resp.GetOperations()), 2)
		for _, op := range resp.GetOperations() {
			require.Empty(t, op.GetResult())
			require.Equal(t, op.GetKey() == prefix+"failed", op.GetFailed())
			found[strings.TrimPrefix(op.GetKey(), prefix)] = op.GetState()
		}
		req.PageToken = resp.GetNextPageToken()
	}
	require.Equal(t, map[string]tenurev1.OperationState{
		"in progress": inProgress, "lapsed": abandoned, "abandoned": abandoned, "completed": completed, "failed": completed,
	}, found)
}
