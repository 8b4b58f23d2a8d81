package tokens

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/tests/suite"
)

const day = 24 * time.Hour

func badInputChangesNothing(t *testing.T, env *suite.Env) {
	a, _ := issuers(t, env)
	token, code := a.issue(&tokenRequest{Subject: ada}), a.code(&codeRequest{MaxAttempts: 1})
	long, big := strings.Repeat("x", 513), make([]byte, 64<<10+1)
	issue := func(r *tokenRequest) error { return suite.ErrorOf(a.IssueToken(env.Ctx, r)) }
	consume := func(r *consumption) error { return suite.ErrorOf(a.ConsumeToken(env.Ctx, r)) }
	revoke := func(r *revocation) error { return suite.ErrorOf(a.RevokeToken(env.Ctx, r)) }
	revokeAll := func(r *purge) error { return suite.ErrorOf(a.RevokeAllTokens(env.Ctx, r)) }
	issueCode := func(r *codeRequest) error { return suite.ErrorOf(a.IssueCode(env.Ctx, r)) }
	try := func(r *guess) error { return suite.ErrorOf(a.ConsumeCode(env.Ctx, r)) }
	refused := func(field, limit string, errs ...error) {
		t.Helper()
		for _, err := range errs {
			suite.RequireInvalid(t, err, field, limit)
		}
	}

	for _, bad := range []string{"", long} {
		refused("purpose", "512", issue(&tokenRequest{Purpose: bad}), suite.ErrorOf(a.peek(bad, token)),
			consume(&consumption{Purpose: bad, Token: token}), revoke(&revocation{Purpose: bad, Token: token}),
			revokeAll(&purge{Purpose: bad, Subject: ada}), issueCode(&codeRequest{Purpose: bad, Subject: ada}),
			try(&guess{Purpose: bad, Subject: ada, Code: code}))
		refused("subject", "512", revokeAll(&purge{Purpose: reset, Subject: bad}), issueCode(&codeRequest{Purpose: reset, Subject: bad}),
			try(&guess{Purpose: reset, Subject: bad, Code: code}))
		refused("token", "512", suite.ErrorOf(a.peek(reset, bad)),
			consume(&consumption{Purpose: reset, Token: bad}), revoke(&revocation{Purpose: reset, Token: bad}))
		refused("code", "512", a.try(bad))
	}
	for _, id := range [][]byte{make([]byte, 15), make([]byte, 129)} {
		refused("request_id", "16 to 128", issue(&tokenRequest{Purpose: reset, Subject: ada, Replace: true, RequestId: id}),
			consume(&consumption{Purpose: reset, Token: token, RequestId: id}), revoke(&revocation{Purpose: reset, Token: token, RequestId: id}),
			revokeAll(&purge{Purpose: reset, Subject: ada, RequestId: id}), issueCode(&codeRequest{Purpose: reset, Subject: ada, RequestId: id}),
			try(&guess{Purpose: reset, Subject: ada, Code: "x", RequestId: id}))
	}
	for _, d := range []time.Duration{-1, 0, 99 * time.Millisecond, 365*day + 1} {
		refused("ttl", "100ms to 365 days", issue(&tokenRequest{Purpose: reset, Subject: ada, Replace: true, Ttl: dur(d)}))
		refused("ttl", "100ms to 24h", issueCode(&codeRequest{Purpose: reset, Subject: ada, Ttl: dur(min(d, day+1))}))
	}
	for _, n := range []int32{-1, 3, 13} {
		refused("digits", "4 to 12", issueCode(&codeRequest{Purpose: reset, Subject: ada, Digits: n}))
	}
	for _, n := range []int32{-1, 101} {
		refused("max_attempts", "1 to 100", issueCode(&codeRequest{Purpose: reset, Subject: ada, MaxAttempts: n}))
	}
	refused("payload", "65536", issue(&tokenRequest{Purpose: reset, Subject: ada, Payload: big}),
		issueCode(&codeRequest{Purpose: reset, Subject: ada, Payload: big}))
	refused("subject", "512", issue(&tokenRequest{Purpose: reset, Subject: long}))
	refused("replace", "needs a subject", issue(&tokenRequest{Purpose: reset, Replace: true}))

	a.consume(reset, token)
	assert.NoError(t, a.try(code))
	assert.Zero(t, a.revokeAll(nil))
}

func inputAtTheLimitsIsAccepted(t *testing.T, env *suite.Env) {
	a, b := issuers(t, env)
	name, payload := strings.Repeat("é", 256), []byte(strings.Repeat("12:\xff", 16<<10))
	token := a.issue(&tokenRequest{Purpose: name, Subject: name, Payload: payload, Ttl: dur(365 * day)})
	consumed := b.consume(name, token)
	assert.Equal(t, name, consumed.Subject)
	assert.Equal(t, payload, consumed.Payload)

	code := a.code(&codeRequest{Digits: 4, MaxAttempts: 100, Payload: payload, Ttl: dur(day)})
	assert.Len(t, code, 4)
	requireWrong(t, b.try(name), 99)
	resp, err := b.ConsumeCode(env.Ctx, &guess{Purpose: reset, Subject: ada, Code: code})
	require.NoError(t, err)
	assert.Equal(t, payload, resp.Payload)
}
