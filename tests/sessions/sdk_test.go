package sessions

import (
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
	visitor, created, err := c.CreateSession(ctx, client.SessionOptions{Data: []byte("one"), IdleTTL: time.Hour, MaxLifetime: 2 * time.Hour})
	require.NoError(t, err)
	assert.Equal(t, client.Session{
		ID: created.ID, Data: []byte("one"), Version: 1, CreatedAt: created.CreatedAt, Remaining: time.Hour, LifetimeRemaining: 2 * time.Hour,
	}, created)
	assert.WithinDuration(t, time.Now(), created.CreatedAt, slack)

	rig.Eventually(t, "idle time to pass", func() bool {
		session, err := c.PeekSession(ctx, visitor)
		require.NoError(t, err)
		return session.Remaining < time.Hour-brief
	})
	session, err := c.GetSession(ctx, visitor)
	require.NoError(t, err)
	assert.Equal(t, time.Hour, session.Remaining)
	_, err = c.UpdateSession(ctx, visitor, nil, 2)
	assert.ErrorIs(t, err, client.ErrStaleVersion)

	token, session, err := c.RotateSession(ctx, visitor, client.RotateSessionOptions{Subject: "ada"})
	require.NoError(t, err)
	assert.Equal(t, "ada", session.Subject)
	_, _, err = c.RotateSession(ctx, token, client.RotateSessionOptions{Subject: "bo"})
	assert.ErrorIs(t, err, client.ErrSubjectMismatch)
	session, err = c.GetSession(ctx, visitor)
	assert.ErrorIs(t, err, client.ErrSessionNotFound)
	assert.Zero(t, session)
	_, _, err = c.CreateSession(ctx, client.SessionOptions{Subject: "ada", MaxSessions: math.MinInt + 1})
	assert.ErrorIs(t, err, client.ErrInvalidArgument)

	// These fill more than a page.
	a, _ := instances(t, env)
	_, ids := a.several(33, &creation{Subject: "bo", Data: make([]byte, 64<<10)})
	var listed []string
	for session, err := range c.ListSessions(ctx, "bo") {
		require.NoError(t, err)
		listed = append(listed, session.ID)
	}
	assert.Equal(t, ids, listed)
}

func TestSDKRepeatsEachWriteOnce(t *testing.T) {
	t.Parallel()
	single := suite.StartSingle(t, rig.RedisOptions{})
	c, ctx := single.SDK(t, single.ToServer.Addr), single.Ctx
	_, b := instances(t, single.Env)
	tokens, ids := b.several(4, &creation{Subject: "ada"})

	single.LosingReply("lovelace", func() {
		_, session, err := c.CreateSession(ctx, client.SessionOptions{Subject: "lovelace"})
		require.NoError(t, err)
		assert.Equal(t, []string{session.ID}, b.ids("lovelace"))
	})
	single.LosingReply(tokens[0], func() {
		session, err := c.UpdateSession(ctx, tokens[0], []byte("cart"), 1)
		require.NoError(t, err)
		assert.EqualValues(t, 2, session.Version)
	})
	single.LosingReply(tokens[0], func() {
		token, _, err := c.RotateSession(ctx, tokens[0], client.RotateSessionOptions{})
		require.NoError(t, err)
		assert.Equal(t, "cart", string(b.get(token).Data))
	})
	single.LosingReply(tokens[1], func() {
		revoked, err := c.RevokeSession(ctx, tokens[1])
		require.NoError(t, err)
		assert.True(t, revoked)
	})
	single.LosingReply(ids[2], func() {
		revoked, err := c.RevokeSessionByID(ctx, "ada", ids[2])
		require.NoError(t, err)
		assert.True(t, revoked)
	})
	single.LosingReply(ids[3], func() {
		revoked, err := c.RevokeAllSessions(ctx, "ada", ids[3])
		require.NoError(t, err)
		assert.Equal(t, 1, revoked)
	})
	assert.Equal(t, ids[3:], b.ids("ada"))
}
