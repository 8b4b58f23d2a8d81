package tokens

import (
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/tests/suite"
)

func TestTokens(t *testing.T) {
	suite.Run(t,
		tokenWorksOnce, tokenExpires, wrongPurposeNeitherRevealsNorSpends, alteredTokenIsNotFound, revokeEndsOneToken,
		revokeAllEndsOneSubjectAndPurpose, replaceEndsEarlierTokens, oneOfAHundredConsumersWins,
		purposesAndSubjectsAreOnlyText, namespacesAreApart,

		codeWorksOnce, codesUseAllTheirDigits, codeExpires, onlyTheExactDigitsAreRight, codeIsForOnePurposeAndSubject,
		newCodeReplacesTheLast, wrongGuessesOutliveTheirCode, lockoutEndsByItself, shortCodeCannotShortenALockout,
		attemptLimitHoldsUnderConcurrency, oneConcurrentRightGuessWins,

		repeatedIssueGetsTheFirstSecret, repeatedRevokeAllSparesLaterTokens, requestIDIsBoundToItsArguments,
		badInputChangesNothing, inputAtTheLimitsIsAccepted, sdkCoversTheService,
	)
}

func tokenWorksOnce(t *testing.T, env *suite.Env) {
	a, b := issuers(t, env)
	for _, subject := range subjects {
		payload := []byte("007\x00\xff\r\n")
		token := a.issue(&tokenRequest{Subject: subject, Payload: payload})
		assert.Equal(t, url.QueryEscape(token), token)
		assert.Len(t, token, 87)

		peeked, err := b.peek(reset, token)
		require.NoError(t, err)
		assert.Equal(t, payload, peeked.Payload)
		assert.Equal(t, subject, peeked.Subject)
		assert.InDelta(t, 15*time.Minute, peeked.Remaining.AsDuration(), slack)

		consumed := b.consume(reset, token)
		assert.Equal(t, payload, consumed.Payload)
		assert.Equal(t, subject, consumed.Subject)
		a.requireUnknown(reset, token)
	}
}

func tokenExpires(t *testing.T, env *suite.Env) {
	a, b := issuers(t, env)
	lasting := a.issue(&tokenRequest{Subject: ada})
	for _, subject := range subjects {
		token := a.issue(&tokenRequest{Subject: subject, Ttl: dur(brief)})
		a.outwait()
		b.requireUnknown(reset, token)
	}
	require.NoError(t, suite.ErrorOf(b.peek(reset, lasting)), "the index must last as long as its longest token")
	assert.Equal(t, 1, b.revokeAll(nil))
}

func wrongPurposeNeitherRevealsNorSpends(t *testing.T, env *suite.Env) {
	a, b := issuers(t, env)
	for _, subject := range subjects {
		token := a.issue(&tokenRequest{Subject: subject, Payload: []byte("x")})
		b.requireUnknown("invite", token)
		wrong := suite.ErrorOf(b.peek("invite", token))
		assert.Equal(t, "x", string(b.consume(reset, token).Payload))
		assert.EqualError(t, suite.ErrorOf(b.peek(reset, token)), wrong.Error())
	}
}

func alteredTokenIsNotFound(t *testing.T, env *suite.Env) {
	a, _ := issuers(t, env)
	for _, subject := range subjects {
		token := a.issue(&tokenRequest{Subject: subject})
		for _, text := range []string{"x", token[:86], token + "=", "}" + token[1:], "a" + token[1:], "s" + token[1:], token[:80] + "0000000"} {
			if text != token {
				a.requireUnknown(reset, text)
			}
		}
		a.consume(reset, token)
	}
}

func revokeEndsOneToken(t *testing.T, env *suite.Env) {
	a, b := issuers(t, env)
	for _, subject := range subjects {
		token, other := a.issue(&tokenRequest{Subject: subject}), a.issue(&tokenRequest{Subject: subject})
		assert.True(t, b.revoke(reset, token))
		a.requireUnknown(reset, token)
		a.consume(reset, other)
	}
	assert.Zero(t, b.revokeAll(nil))
}

func revokeAllEndsOneSubjectAndPurpose(t *testing.T, env *suite.Env) {
	a, b := issuers(t, env)
	ended := []string{a.issue(&tokenRequest{Subject: ada}), a.issue(&tokenRequest{Subject: ada})}
	code := a.code(&codeRequest{})
	invite, others, nobodys := a.issue(&tokenRequest{Purpose: "invite", Subject: ada}), a.issue(&tokenRequest{Subject: "bo"}), a.issue(&tokenRequest{})

	assert.Equal(t, 3, b.revokeAll(nil))
	later := a.issue(&tokenRequest{Subject: ada})
	for _, token := range ended {
		a.requireUnknown(reset, token)
	}
	requireNotFound(t, a.try(code))
	a.consume("invite", invite)
	for _, token := range []string{others, nobodys, later} {
		a.consume(reset, token)
	}
}

func replaceEndsEarlierTokens(t *testing.T, env *suite.Env) {
	a, _ := issuers(t, env)
	earlier, invite := a.issue(&tokenRequest{Subject: ada}), a.issue(&tokenRequest{Purpose: "invite", Subject: ada})
	code := a.code(&codeRequest{})
	tokens := make([]string, 20)
	require.Equal(t, map[string]int{"OK": 20}, env.Together(20, func(i int, via *suite.Stubs) error {
		resp, err := via.Tokens.IssueToken(env.Ctx, &tokenRequest{Purpose: reset, Subject: ada, Replace: true})
		tokens[i] = resp.GetToken()
		return err
	}))
	a.requireUnknown(reset, earlier)
	assert.Equal(t, map[string]int{"OK": 1, "TOKEN_NOT_FOUND": 19}, env.Together(20, func(i int, _ *suite.Stubs) error {
		return suite.ErrorOf(a.peek(reset, tokens[i]))
	}))
	a.consume("invite", invite)
	assert.NoError(t, a.try(code))
}

func oneOfAHundredConsumersWins(t *testing.T, env *suite.Env) {
	a, _ := issuers(t, env)
	for _, subject := range subjects {
		token := a.issue(&tokenRequest{Subject: subject, Payload: []byte("prize")})
		requests := make([]*consumption, 100)
		for i := range requests {
			requests[i] = &consumption{Purpose: reset, Token: token, RequestId: suite.RequestID()}
		}
		var winners []int
		// The second round retries every request, on the other instance.
		for round := range 2 {
			require.Equal(t, map[string]int{"OK": 1, "TOKEN_NOT_FOUND": 99}, env.Together(100, func(i int, via *suite.Stubs) error {
				i = (i + round) % 100
				resp, err := via.Tokens.ConsumeToken(env.Ctx, requests[i])
				if err == nil {
					winners = append(winners, i)
					assert.Equal(t, "prize", string(resp.Payload))
				}
				return err
			}))
		}
		assert.Equal(t, winners[0], winners[1])
	}
}

func purposesAndSubjectsAreOnlyText(t *testing.T, env *suite.Env) {
	a, b := issuers(t, env)
	pairs := [][2]string{{"a:b", "c"}, {"a", "b:c"}, {"ab", "c"}, {"a", "bc"}, {"a", "BC"}, {"*", "*"}, {"{1}", "}"}, {"\x00", "%s\n"}, {"é", "é"}}
	for _, pair := range pairs {
		peeked, err := b.peek(pair[0], a.issue(&tokenRequest{Purpose: pair[0], Subject: pair[1]}))
		require.NoError(t, err)
		assert.Equal(t, pair[1], peeked.Subject)
	}
	for _, pair := range pairs {
		resp, err := b.RevokeAllTokens(env.Ctx, &purge{Purpose: pair[0], Subject: pair[1]})
		require.NoError(t, err)
		assert.EqualValues(t, 1, resp.Revoked, "%q", pair)
	}
}

func namespacesAreApart(t *testing.T, env *suite.Env) {
	a, _ := issuers(t, env)
	token, code := a.issue(&tokenRequest{Subject: ada}), a.code(&codeRequest{})
	other := issuer{suite.Dial(t, env.Addrs[0], env.Namespace+"2").Tokens, t, env.Ctx}
	other.requireUnknown(reset, token)
	requireNotFound(t, other.try(code))
	assert.Zero(t, other.revokeAll(nil))
	assert.Equal(t, 2, a.revokeAll(nil))
}
