package tokens

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

func repeatedIssueGetsTheFirstSecret(t *testing.T, env *suite.Env) {
	a, b := issuers(t, env)
	for _, subject := range subjects {
		r := &tokenRequest{Subject: subject, Replace: subject != "", RequestId: suite.RequestID()}
		token := a.issue(r)
		later := a.issue(&tokenRequest{Subject: subject})
		assert.Equal(t, token, b.issue(r))
		a.consume(reset, later)
		a.consume(reset, token)
		assert.Equal(t, token, b.issue(r))
		a.requireUnknown(reset, token)
	}

	r := &codeRequest{Digits: 12, RequestId: suite.RequestID()}
	code, later := a.code(r), a.code(&codeRequest{})
	assert.Equal(t, code, b.code(r))
	assert.NoError(t, a.try(later))
}

func repeatedRevokeAllSparesLaterTokens(t *testing.T, env *suite.Env) {
	a, b := issuers(t, env)
	// The first round finds nothing, and the second finds what the first spared.
	for _, want := range []int{0, 1} {
		id := suite.RequestID()
		assert.Equal(t, want, a.revokeAll(id))
		later := a.issue(&tokenRequest{Subject: ada})
		assert.Equal(t, want, b.revokeAll(id))
		assert.NoError(t, suite.ErrorOf(a.peek(reset, later)))
	}
}

func requestIDIsBoundToItsArguments(t *testing.T, env *suite.Env) {
	a, b := issuers(t, env)
	id := suite.RequestID()
	spent, other := a.issue(&tokenRequest{Subject: ada, RequestId: id}), a.issue(&tokenRequest{Subject: ada})
	a.issue(&tokenRequest{RequestId: id})
	code := a.code(&codeRequest{RequestId: id})
	require.NoError(t, suite.ErrorOf(a.ConsumeToken(env.Ctx, &consumption{Purpose: reset, Token: spent, RequestId: id})))
	requireWrong(t, suite.ErrorOf(a.ConsumeCode(env.Ctx, &guess{Purpose: reset, Subject: ada, Code: "x", RequestId: id})), 4)

	for _, err := range []error{
		suite.ErrorOf(b.IssueToken(env.Ctx, &tokenRequest{Purpose: reset, Subject: ada, Replace: true, RequestId: id})),
		suite.ErrorOf(b.IssueToken(env.Ctx, &tokenRequest{Purpose: "invite", RequestId: id})),
		suite.ErrorOf(b.IssueCode(env.Ctx, &codeRequest{Purpose: reset, Subject: ada, Digits: 8, RequestId: id})),
		suite.ErrorOf(b.ConsumeToken(env.Ctx, &consumption{Purpose: reset, Token: other, RequestId: id})),
		suite.ErrorOf(b.ConsumeToken(env.Ctx, &consumption{Purpose: "invite", Token: spent, RequestId: id})),
		// One id buys no free guesses, not even a right one.
		suite.ErrorOf(b.ConsumeCode(env.Ctx, &guess{Purpose: reset, Subject: ada, Code: code, RequestId: id})),
	} {
		suite.RequireReason(t, err, codes.InvalidArgument, tenurev1.ErrorReason_ERROR_REASON_REQUEST_ID_REUSED)
	}
	a.consume(reset, other)
	assert.NoError(t, a.try(code))
}

func TestLostReplyHasOneEffectAndTheFirstAnswer(t *testing.T) {
	t.Parallel()
	single := suite.StartSingle(t, rig.RedisOptions{})
	single.OnEachHop(t, func(t *testing.T, hop suite.Hop) {
		a, b := issuers(t, single.Env)
		id, payload := suite.RequestID(), []byte("payload")

		issued, err := suite.LoseReply(t, hop, a.IssueToken, &tokenRequest{Purpose: reset, Subject: ada, Payload: payload, RequestId: id})
		require.NoError(t, err)
		consumed, err := suite.LoseReply(t, hop, a.ConsumeToken, &consumption{Purpose: reset, Token: issued.Token, RequestId: id})
		require.NoError(t, err)
		assert.Equal(t, payload, consumed.Payload)
		b.requireUnknown(reset, issued.Token)

		one, err := suite.LoseReply(t, hop, a.RevokeToken, &revocation{Purpose: reset, Token: b.issue(&tokenRequest{}), RequestId: id})
		require.NoError(t, err)
		assert.True(t, one.Revoked)

		code, err := suite.LoseReply(t, hop, a.IssueCode, &codeRequest{Purpose: reset, Subject: ada, Payload: payload, RequestId: id})
		require.NoError(t, err)
		_, err = suite.LoseReply(t, hop, a.ConsumeCode, &guess{Purpose: reset, Subject: ada, Code: "x", RequestId: id})
		requireWrong(t, err, 4)
		requireWrong(t, b.try("x"), 3)
		right, err := suite.LoseReply(t, hop, a.ConsumeCode, &guess{Purpose: reset, Subject: ada, Code: code.Code, RequestId: suite.RequestID()})
		require.NoError(t, err)
		assert.Equal(t, payload, right.Payload)

		b.issue(&tokenRequest{Subject: ada})
		all, err := suite.LoseReply(t, hop, a.RevokeAllTokens, &purge{Purpose: reset, Subject: ada, RequestId: id})
		require.NoError(t, err)
		assert.EqualValues(t, 1, all.Revoked, "no repeat may have left a second token or code")
	})
}

func TestLostReplyFromRedisNeedsNoRequestID(t *testing.T) {
	t.Parallel()
	single := suite.StartSingle(t, rig.RedisOptions{})
	a, _ := issuers(t, single.Env)
	token := a.issue(&tokenRequest{Payload: []byte("payload")})
	trap := single.ToRedis.DropReply(":receipt:")
	assert.Equal(t, "payload", string(a.consume(reset, token).Payload))
	trap.Wait()
}
