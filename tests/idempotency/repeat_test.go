package idempotency_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

func repeatedBeginGetsTheSameClaim(t *testing.T, env *suite.Env) {
	a, b := both(t, env, "k")
	req := &beginRequest{RequestId: suite.RequestID()}
	first := a.start(req)
	rig.Eventually(t, "some of the claim is used up", func() bool {
		return b.get().GetClaimRemaining().AsDuration() < time.Hour-50*time.Millisecond
	})

	again := b.start(req)
	require.Equal(t, first.GetClaimId(), again.GetClaimId())
	require.EqualValues(t, 1, again.GetAttempt())
	requireLeft(t, time.Hour-50*time.Millisecond, again.GetTtl())
}

func repeatedBeginNeverRevivesAClaim(t *testing.T, env *suite.Env) {
	for _, name := range []string{"lapsed", "abandoned"} {
		a, b := both(t, env, name)
		id := suite.RequestID()
		first := states[name](a, &beginRequest{RequestId: id})
		require.EqualValues(t, 2, b.start(&beginRequest{RequestId: id}).GetAttempt())
		a.requireLost(first)
	}
}

func repeatedAbandonSparesTheSuccessor(t *testing.T, env *suite.Env) {
	a, b := both(t, env, "k")
	first, id := a.start(&beginRequest{}), suite.RequestID()
	require.NoError(t, a.abandon(first, id))
	second := b.start(&beginRequest{})

	require.NoError(t, b.abandon(first, id), "a repeat gets the first answer")
	suite.RequireReason(t, b.abandon(second, id), codes.InvalidArgument, tenurev1.ErrorReason_ERROR_REASON_REQUEST_ID_REUSED)
	a.requireState(inProgress, 2)
}

func repeatedDeleteSparesTheSuccessor(t *testing.T, env *suite.Env) {
	a, b := both(t, env, "k")
	for _, existed := range []bool{false, true} {
		id := suite.RequestID()
		require.Equal(t, existed, a.delete(id))
		a.start(&beginRequest{})
		require.Equal(t, existed, b.delete(id), "a repeat gets the first answer")
		a.requireState(inProgress, 1)
	}
}
