// Package tokens tests TokenService through real server processes.
package tokens

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

type (
	tokenRequest = tenurev1.IssueTokenRequest
	consumption  = tenurev1.ConsumeTokenRequest
	revocation   = tenurev1.RevokeTokenRequest
	purge        = tenurev1.RevokeAllTokensRequest
	codeRequest  = tenurev1.IssueCodeRequest
	guess        = tenurev1.ConsumeCodeRequest
)

const (
	// reset is the purpose unless a test says otherwise, and ada the subject of a code or a revoke-all.
	reset, ada = "password-reset", "ada"
	// brief is for a record that a test waits out, and generous for one that it uses first, if it gets there in time.
	brief, generous = 100 * time.Millisecond, time.Second
	// A fresh TTL is less than slack short of its full length.
	slack = float64(2 * rig.Patience)
)

var dur = durationpb.New

// subjects makes a case cover tokens with and without an index.
var subjects = []string{"", ada}

// issuer makes one test's calls to one instance. A method that returns no error requires success.
type issuer struct {
	tenurev1.TokenServiceClient
	t   *testing.T
	ctx context.Context
}

func issuers(t *testing.T, env *suite.Env) (issuer, issuer) {
	return issuer{env.A.Tokens, t, env.Ctx}, issuer{env.B.Tokens, t, env.Ctx}
}

func (s issuer) issue(r *tokenRequest) string {
	s.t.Helper()
	if r.Purpose == "" {
		r.Purpose = reset
	}
	resp, err := s.IssueToken(s.ctx, r)
	require.NoError(s.t, err)
	return resp.Token
}

func (s issuer) peek(purpose, token string) (*tenurev1.PeekTokenResponse, error) {
	return s.PeekToken(s.ctx, &tenurev1.PeekTokenRequest{Purpose: purpose, Token: token})
}

func (s issuer) consume(purpose, token string) *tenurev1.ConsumeTokenResponse {
	s.t.Helper()
	resp, err := s.ConsumeToken(s.ctx, &consumption{Purpose: purpose, Token: token})
	require.NoError(s.t, err)
	return resp
}

func (s issuer) revoke(purpose, token string) bool {
	s.t.Helper()
	resp, err := s.RevokeToken(s.ctx, &revocation{Purpose: purpose, Token: token})
	require.NoError(s.t, err)
	return resp.Revoked
}

func (s issuer) revokeAll(requestID []byte) int {
	s.t.Helper()
	resp, err := s.RevokeAllTokens(s.ctx, &purge{Purpose: reset, Subject: ada, RequestId: requestID})
	require.NoError(s.t, err)
	return int(resp.Revoked)
}

// requireUnknown tries every use of a token.
func (s issuer) requireUnknown(purpose, token string) {
	s.t.Helper()
	requireNotFound(s.t, suite.ErrorOf(s.peek(purpose, token)))
	requireNotFound(s.t, suite.ErrorOf(s.ConsumeToken(s.ctx, &consumption{Purpose: purpose, Token: token})))
	require.False(s.t, s.revoke(purpose, token))
}

// outwait returns once anything that was issued before it, for a brief time, has expired.
func (s issuer) outwait() {
	s.t.Helper()
	token := s.issue(&tokenRequest{Ttl: dur(2 * brief)})
	rig.Eventually(s.t, "a token to expire", func() bool { return suite.ErrorOf(s.peek(reset, token)) != nil })
}

func (s issuer) code(r *codeRequest) string {
	s.t.Helper()
	r.Purpose, r.Subject = reset, ada
	resp, err := s.IssueCode(s.ctx, r)
	require.NoError(s.t, err)
	return resp.Code
}

func (s issuer) try(code string) error {
	return suite.ErrorOf(s.ConsumeCode(s.ctx, &guess{Purpose: reset, Subject: ada, Code: code}))
}

func requireNotFound(t *testing.T, err error) {
	t.Helper()
	suite.RequireReason(t, err, codes.NotFound, tenurev1.ErrorReason_ERROR_REASON_TOKEN_NOT_FOUND)
}

func requireWrong(t *testing.T, err error, attemptsLeft int) {
	t.Helper()
	suite.RequireReason(t, err, codes.NotFound, tenurev1.ErrorReason_ERROR_REASON_WRONG_CODE)
	require.Equal(t, strconv.Itoa(attemptsLeft), suite.Info(err).Metadata["attempts_left"])
}

// requireLockout returns how long it lasts.
func requireLockout(t *testing.T, err error) time.Duration {
	t.Helper()
	suite.RequireReason(t, err, codes.ResourceExhausted, tenurev1.ErrorReason_ERROR_REASON_TOO_MANY_ATTEMPTS)
	for _, detail := range status.Convert(err).Details() {
		if info, ok := detail.(*errdetails.RetryInfo); ok {
			return info.RetryDelay.AsDuration()
		}
	}
	require.Fail(t, "the error has no RetryInfo")
	return 0
}
