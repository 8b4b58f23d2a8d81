package sessions

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

func TestUpdateWithAnEndedTokenCreatesNoKey(t *testing.T) {
	t.Parallel()
	single := suite.StartSingle(t, rig.RedisOptions{})
	a, b := instances(t, single.Env)
	for _, end := range []func(token string){
		func(token string) { b.revoke(&revocation{Token: token}) },
		func(token string) { b.rotate(&rotation{Token: token}) },
		func(token string) { b.rotate(&rotation{Token: token, Subject: "ada"}) },
	} {
		for _, subject := range subjects {
			token, _ := a.create(&creation{Subject: subject})
			a.get(token)
			end(token)
			before := single.Contents()
			a.requireGone(token)
			assert.Subset(t, before, single.Contents())
		}
	}
}

// createMany makes a subject's sessions, a hundred at a time.
func createMany(t *testing.T, env *suite.Env, hundreds int, r *creation) {
	require.Equal(t, map[string]int{"OK": 100}, env.Together(100, func(_ int, via *suite.Stubs) (err error) {
		for i := 0; i < hundreds && err == nil; i++ {
			_, err = via.Sessions.CreateSession(env.Ctx, r)
		}
		return err
	}))
}

func TestSessionsExpireWhileNoServerRuns(t *testing.T) {
	t.Parallel()
	redis := rig.StartRedis(t, rig.RedisOptions{})
	server := suite.StartServer(t, "--redis", redis.URL())
	stubs := suite.Dial(t, server.Addr, "")
	request := &creation{Subject: "ada", IdleTtl: dur(generous)}
	createMany(t, &suite.Env{Ctx: t.Context(), A: stubs, B: stubs}, 10, request)
	lastSent := time.Now()
	service{stubs.Sessions, t, t.Context()}.create(request)
	server.Kill()

	count := func(pattern string) int {
		keys, err := redis.Client.Keys(t.Context(), pattern).Result()
		require.NoError(t, err)
		return len(keys)
	}
	if indexes := count("*:session-index:*"); time.Since(lastSent) < generous-brief {
		require.Equal(t, 1, indexes)
	}
	rig.Eventually(t, "the records and the index to go", func() bool { return count("*:session*") == 0 })
	server.Restart()
	assert.Empty(t, service{suite.Dial(t, server.Addr, "").Sessions, t, t.Context()}.ids("ada"))
}

func TestSubjectHasAtMostTenThousandSessions(t *testing.T) {
	single := suite.StartSingle(t, rig.RedisOptions{})
	a, b := instances(t, single.Env)
	oldest, _ := a.several(2, &creation{Subject: "ada"})
	direct := *single.Env
	direct.A = direct.B
	createMany(t, &direct, 99, &creation{Subject: "ada"})
	b.several(98, &creation{Subject: "ada"})

	_, err := a.CreateSession(single.Ctx, &creation{Subject: "ada"})
	suite.RequireReason(t, err, codes.ResourceExhausted, tenurev1.ErrorReason_ERROR_REASON_LIMIT_REACHED)
	a.get(oldest[0])

	visitor, _ := a.create(&creation{})
	a.rotate(&rotation{Token: visitor, Subject: "ada"})
	a.requireGone(oldest[0])
	a.create(&creation{Subject: "ada", MaxSessions: 10_000})
	a.requireGone(oldest[1])
	assert.Len(t, b.ids("ada"), 10_000)
	assert.Equal(t, 10_000, b.revokeAll(&purge{Subject: "ada"}))
	assert.Empty(t, single.Keys("receipt"))
}

func TestEndedSessionsLeaveNoKeys(t *testing.T) {
	t.Parallel()
	single := suite.StartSingle(t, rig.RedisOptions{})
	a, _ := instances(t, single.Env)
	visitor, _ := a.create(&creation{})
	token, _ := a.rotate(&rotation{Token: visitor, Subject: "ada"})
	a.revoke(&revocation{Token: token})
	assert.Empty(t, single.Keys("receipt"))

	a.several(5, &creation{Subject: "ada", MaxSessions: 2})
	assert.Len(t, single.Keys("receipt"), 3, "two records and their index")
	for _, key := range single.Keys() {
		assert.Positive(t, single.Redis.Client.PTTL(single.Ctx, key).Val(), key)
	}
	a.revokeAll(&purge{Subject: "ada"})
	assert.Empty(t, single.Keys("receipt"))

	// The index does not wait for the expiry of a session that has left it.
	token, _ = a.create(&creation{Subject: "ada"})
	a.create(&creation{Subject: "ada", IdleTtl: dur(brief)})
	a.revoke(&revocation{Token: token})
	rig.Eventually(t, "the index to go", func() bool { return len(single.Keys("receipt")) == 0 })
}

func TestSessionOutsideItsIndexIsInvalidBeforeItIsSwept(t *testing.T) {
	t.Parallel()
	single := suite.StartSingle(t, rig.RedisOptions{})
	a, b := instances(t, single.Env)
	token, session := a.create(&creation{Subject: "ada"})
	// The answer to a resend comes from the receipt, which names nothing to sweep.
	single.ToRedis.DropReply(":receipt:")
	require.Equal(t, 1, a.revokeAll(&purge{Subject: "ada"}))
	require.Len(t, single.Keys("receipt"), 1)

	_, later := b.several(1, &creation{Subject: "ada"})
	b.requireGone(token)
	assert.False(t, b.revoke(&revocation{Subject: "ada", SessionId: session.SessionId}))
	assert.Equal(t, later, b.ids("ada"))
}

func TestRedisHoldsNoSecret(t *testing.T) {
	t.Parallel()
	single := suite.StartSingle(t, rig.RedisOptions{})
	a, _ := instances(t, single.Env)
	id, loginID := suite.RequestID(), suite.RequestID()
	first, _ := a.create(&creation{Data: []byte("cart"), RequestId: id})
	second, _ := a.rotate(&rotation{Token: first, RequestId: id})
	third, _ := a.rotate(&rotation{Token: second, Subject: "ada", RequestId: loginID})

	stored := fmt.Sprint(single.Contents())
	require.Contains(t, stored, "cart")
	for _, secret := range []string{string(id), string(loginID), first[66:], second[66:], third[66:]} {
		assert.NotContains(t, stored, secret)
	}
}

func TestFullMemoryRefusesOnlyNewState(t *testing.T) {
	t.Parallel()
	suite.OnEachBuild(t, func(t *testing.T, single *suite.Single) {
		a, _ := instances(t, single.Env)
		tokens, ids := a.several(4, &creation{Subject: "ada", IdleTtl: dur(time.Hour)})
		visitor, _ := a.create(&creation{})
		single.FillMemory()

		before := single.Contents()
		for _, err := range []error{
			suite.ErrorOf(a.CreateSession(a.ctx, &creation{})),
			suite.ErrorOf(a.CreateSession(a.ctx, &creation{Subject: "ada"})),
			suite.ErrorOf(a.CreateSession(a.ctx, &creation{Subject: "ada", MaxSessions: 1})),
			suite.ErrorOf(a.UpdateSession(a.ctx, &change{Token: tokens[0], Version: 1})),
			suite.ErrorOf(a.RotateSession(a.ctx, &rotation{Token: tokens[0]})),
			suite.ErrorOf(a.RotateSession(a.ctx, &rotation{Token: visitor, Subject: "ada"})),
		} {
			suite.RequireReason(t, err, codes.ResourceExhausted, tenurev1.ErrorReason_ERROR_REASON_STORE_FULL)
		}
		assert.Equal(t, before, single.Contents())

		a.idleFor(tokens[0], time.Hour, brief)
		assert.Equal(t, time.Hour, a.get(tokens[0]).Remaining.AsDuration())
		assert.Equal(t, ids, a.ids("ada"))
		assert.True(t, a.revoke(&revocation{Token: visitor}))
		assert.True(t, a.revoke(&revocation{Token: tokens[1]}))
		assert.Equal(t, 2, a.revokeAll(&purge{Subject: "ada", ExceptSessionId: ids[0]}))
		assert.Equal(t, ids[:1], a.ids("ada"))
		assert.Zero(t, a.revokeAll(&purge{Subject: "bo"}))
	})
}
