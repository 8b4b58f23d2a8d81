package tokens

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

func TestEndedTokensLeaveNoKeys(t *testing.T) {
	t.Parallel()
	single := suite.StartSingle(t, rig.RedisOptions{})
	a, _ := issuers(t, single.Env)
	for _, subject := range subjects {
		a.consume(reset, a.issue(&tokenRequest{Subject: subject}))
		a.revoke(reset, a.issue(&tokenRequest{Subject: subject}))
	}
	code := a.code(&codeRequest{})
	requireWrong(t, a.try("x"), 4)
	a.issue(&tokenRequest{Subject: ada})
	a.issue(&tokenRequest{Subject: ada, Replace: true})
	assert.Len(t, single.Keys("receipt"), 4, "a code, its wrong guesses, a token and its index")
	for _, key := range single.Keys() {
		assert.Positive(t, single.Redis.Client.PTTL(single.Ctx, key).Val(), key)
	}
	require.NoError(t, a.try(code))
	a.revokeAll(nil)
	assert.Empty(t, single.Keys("receipt"))

	lasting := a.issue(&tokenRequest{Subject: ada})
	a.issue(&tokenRequest{Subject: ada, Ttl: dur(brief)})
	a.consume(reset, lasting)
	a.outwait()
	assert.Empty(t, single.Keys("receipt"))
}

func TestTokenOutsideItsIndexIsInvalidBeforeItIsSwept(t *testing.T) {
	t.Parallel()
	single := suite.StartSingle(t, rig.RedisOptions{})
	a, b := issuers(t, single.Env)
	old := a.issue(&tokenRequest{Subject: ada})
	// The answer to a resend comes from the receipt, which names nothing to sweep.
	single.ToRedis.DropReply(":receipt:")
	token := a.issue(&tokenRequest{Subject: ada, Replace: true})
	require.Len(t, single.Keys("receipt", "token-index"), 2)
	b.requireUnknown(reset, old)
	b.consume(reset, token)
}

func TestSubjectHasAtMostTenThousandTokens(t *testing.T) {
	single := suite.StartSingle(t, rig.RedisOptions{})
	a, b := issuers(t, single.Env)
	request := &tokenRequest{Purpose: reset, Subject: ada}
	first := a.issue(request)
	require.Equal(t, map[string]int{"OK": 99}, single.Together(99, func(int, *suite.Stubs) (err error) {
		for i := 0; i < 101 && err == nil; i++ {
			_, err = b.IssueToken(single.Ctx, request)
		}
		return err
	}))

	_, err := a.IssueToken(single.Ctx, request)
	suite.RequireReason(t, err, codes.ResourceExhausted, tenurev1.ErrorReason_ERROR_REASON_LIMIT_REACHED)
	a.consume(reset, first)
	a.issue(request)
	a.issue(&tokenRequest{Subject: ada, Replace: true})
	assert.Len(t, single.Keys("receipt"), 2, "one token and its index")
}

func TestRedisHoldsNoSecret(t *testing.T) {
	t.Parallel()
	single := suite.StartSingle(t, rig.RedisOptions{})
	a, _ := issuers(t, single.Env)
	id := suite.RequestID()
	secrets := []string{string(id), a.code(&codeRequest{Digits: 12, RequestId: id})}
	for _, subject := range subjects {
		secrets = append(secrets, a.issue(&tokenRequest{Subject: subject, Payload: []byte("in clear"), RequestId: id})[44:])
	}
	stored := fmt.Sprint(single.Contents())
	require.Contains(t, stored, "in clear")
	for _, secret := range secrets {
		assert.NotContains(t, stored, secret)
	}
}

func TestFullMemoryRefusesOnlyNewTokensAndCodes(t *testing.T) {
	t.Parallel()
	suite.OnEachBuild(t, func(t *testing.T, single *suite.Single) {
		a, _ := issuers(t, single.Env)
		consumed, revoked := a.issue(&tokenRequest{Subject: ada}), a.issue(&tokenRequest{})
		a.issue(&tokenRequest{Subject: ada})
		code := a.code(&codeRequest{})
		single.FillMemory()

		before := single.Contents()
		for _, err := range []error{
			suite.ErrorOf(a.IssueToken(a.ctx, &tokenRequest{Purpose: reset})),
			suite.ErrorOf(a.IssueToken(a.ctx, &tokenRequest{Purpose: reset, Subject: ada})),
			suite.ErrorOf(a.IssueToken(a.ctx, &tokenRequest{Purpose: reset, Subject: ada, Replace: true})),
			suite.ErrorOf(a.IssueCode(a.ctx, &codeRequest{Purpose: reset, Subject: ada})),
		} {
			suite.RequireReason(t, err, codes.ResourceExhausted, tenurev1.ErrorReason_ERROR_REASON_STORE_FULL)
		}
		assert.Equal(t, before, single.Contents())

		requireWrong(t, a.try("x"), 4)
		requireWrong(t, a.try("x"), 3)
		assert.NoError(t, a.try(code))
		a.consume(reset, consumed)
		assert.True(t, a.revoke(reset, revoked))
		assert.Equal(t, 1, a.revokeAll(nil))
		assert.Zero(t, a.revokeAll(nil))
	})
}
