package tokens

import (
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/client"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

func sdkCoversTheService(t *testing.T, env *suite.Env) {
	c, ctx := env.SDK(t, strings.Join(env.Addrs, ",")), env.Ctx
	old, err := c.IssueToken(ctx, reset, client.TokenOptions{Subject: ada})
	require.NoError(t, err)
	token, err := c.IssueToken(ctx, reset, client.TokenOptions{Subject: ada, Payload: []byte("x"), TTL: time.Hour, Replace: true})
	require.NoError(t, err)
	info, err := c.PeekToken(ctx, reset, token)
	require.NoError(t, err)
	assert.Equal(t, client.TokenInfo{Subject: ada, Payload: []byte("x"), Remaining: info.Remaining}, info)
	assert.InDelta(t, time.Hour, info.Remaining, slack)
	_, err = c.ConsumeToken(ctx, reset, old)
	assert.ErrorIs(t, err, client.ErrTokenNotFound)

	code, err := c.IssueCode(ctx, reset, ada, client.CodeOptions{Digits: 8, MaxAttempts: 1, TTL: time.Hour})
	require.NoError(t, err)
	assert.Len(t, code, 8)
	_, err = c.ConsumeCode(ctx, reset, ada, "x")
	assert.ErrorIs(t, err, client.ErrWrongCode)
	_, err = c.ConsumeCode(ctx, reset, ada, code)
	require.ErrorIs(t, err, client.ErrTooManyAttempts)
	lockout, _ := errors.AsType[*client.Error](err)
	assert.InDelta(t, time.Hour, lockout.RetryAfter, slack)

	_, err = c.IssueCode(ctx, reset, ada, client.CodeOptions{Digits: math.MinInt + 6})
	assert.ErrorIs(t, err, client.ErrInvalidArgument)
}

func TestSDKRepeatsEachWriteOnce(t *testing.T) {
	t.Parallel()
	single := suite.StartSingle(t, rig.RedisOptions{})
	c, ctx := single.SDK(t, single.ToServer.Addr), single.Ctx
	_, b := issuers(t, single.Env)
	var (
		secret string
		err    error
	)
	single.LosingReply(reset, func() {
		secret, err = c.IssueToken(ctx, reset, client.TokenOptions{Subject: ada, Payload: []byte("x")})
		require.NoError(t, err)
	})
	single.LosingReply(reset, func() {
		info, err := c.ConsumeToken(ctx, reset, secret)
		require.NoError(t, err)
		assert.Equal(t, client.TokenInfo{Subject: ada, Payload: []byte("x")}, info)
	})
	single.LosingReply(reset, func() {
		revoked, err := c.RevokeToken(ctx, reset, b.issue(&tokenRequest{}))
		require.NoError(t, err)
		assert.True(t, revoked)
	})
	single.LosingReply(reset, func() {
		secret, err = c.IssueCode(ctx, reset, ada, client.CodeOptions{MaxAttempts: 2, Payload: []byte("y")})
		require.NoError(t, err)
	})
	single.LosingReply(reset, func() {
		_, err := c.ConsumeCode(ctx, reset, ada, "x")
		assert.ErrorIs(t, err, client.ErrWrongCode)
	})
	single.LosingReply(reset, func() {
		payload, err := c.ConsumeCode(ctx, reset, ada, secret)
		require.NoError(t, err)
		assert.Equal(t, "y", string(payload))
	})
	b.issue(&tokenRequest{Subject: ada})
	single.LosingReply(reset, func() {
		revoked, err := c.RevokeAllTokens(ctx, reset, ada)
		require.NoError(t, err)
		assert.Equal(t, 1, revoked)
	})
}
