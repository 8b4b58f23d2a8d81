package sessions

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

// twice makes a call through both instances, and requires the same answer.
func twice[Response proto.Message](t *testing.T, env *suite.Env, call func(tenurev1.SessionServiceClient) (Response, error)) Response {
	t.Helper()
	first, err := call(env.A.Sessions)
	require.NoError(t, err)
	second, err := call(env.B.Sessions)
	require.NoError(t, err)
	require.True(t, proto.Equal(first, second), "first  %v\nsecond %v", first, second)
	return first
}

func repeatGetsTheFirstAnswer(t *testing.T, env *suite.Env) {
	a, _ := instances(t, env)
	for _, subject := range subjects {
		// One id serves them all, as each is another kind of request.
		id := suite.RequestID()
		token := twice(t, env, func(via tenurev1.SessionServiceClient) (*tenurev1.CreateSessionResponse, error) {
			return via.CreateSession(env.Ctx, &creation{Subject: subject, Data: []byte("one"), RequestId: id})
		}).Token
		twice(t, env, func(via tenurev1.SessionServiceClient) (*tenurev1.UpdateSessionResponse, error) {
			return via.UpdateSession(env.Ctx, &change{Token: token, Data: []byte("2:two"), Version: 1, RequestId: id})
		})
		for _, r := range []*rotation{{RequestId: id}, {Subject: "ada", RequestId: suite.RequestID()}} {
			r.Token = token
			token = twice(t, env, func(via tenurev1.SessionServiceClient) (*tenurev1.RotateSessionResponse, error) {
				return via.RotateSession(env.Ctx, r)
			}).Token
		}
		assert.EqualValues(t, 2, a.get(token).Version)
		assert.Len(t, a.ids("ada"), 1)
		assert.True(t, twice(t, env, func(via tenurev1.SessionServiceClient) (*tenurev1.RevokeSessionResponse, error) {
			return via.RevokeSession(env.Ctx, &revocation{Token: token, RequestId: id})
		}).Revoked)
	}

	for _, n := range []int{0, 2} {
		r := &purge{Subject: "bo", RequestId: suite.RequestID()}
		a.revokeAll(&purge{Subject: "bo"})
		a.several(n, &creation{Subject: "bo"})
		assert.Equal(t, n, a.revokeAll(r))
		_, later := a.several(1, &creation{Subject: "bo"})
		assert.Equal(t, n, a.revokeAll(r))
		assert.Equal(t, later, a.ids("bo"))
	}
}

func repeatRevivesNothing(t *testing.T, env *suite.Env) {
	a, b := instances(t, env)
	create := &creation{Subject: "ada", RequestId: suite.RequestID()}
	created, _ := a.create(create)
	visitor, _ := a.create(&creation{})
	login := &rotation{Token: visitor, Subject: "ada", RequestId: suite.RequestID()}
	loggedIn, _ := a.rotate(login)
	a.revokeAll(&purge{Subject: "ada"})

	b.create(create)
	b.rotate(login)
	b.requireGone(created)
	b.requireGone(loggedIn)
	assert.Empty(t, b.ids("ada"))
}

func requestIDIsBoundToItsArguments(t *testing.T, env *suite.Env) {
	a, b := instances(t, env)
	id := suite.RequestID()
	token, session := a.create(&creation{Subject: "ada", RequestId: id})
	a.update(&change{Token: token, Version: 1, RequestId: id})
	visitor, _ := a.create(&creation{})
	a.rotate(&rotation{Token: visitor, Subject: "bo", RequestId: id})
	a.revokeAll(&purge{Subject: "ada", ExceptSessionId: session.SessionId, RequestId: id})
	for _, err := range []error{
		suite.ErrorOf(b.CreateSession(env.Ctx, &creation{Subject: "ada", Data: []byte("x"), RequestId: id})),
		suite.ErrorOf(b.CreateSession(env.Ctx, &creation{Subject: "ada", MaxSessions: 1, RequestId: id})),
		suite.ErrorOf(b.UpdateSession(env.Ctx, &change{Token: token, Version: 2, RequestId: id})),
		suite.ErrorOf(b.RotateSession(env.Ctx, &rotation{Token: visitor, Subject: "cy", RequestId: id})),
		suite.ErrorOf(b.RotateSession(env.Ctx, &rotation{Token: visitor, RequestId: id})),
		suite.ErrorOf(b.RevokeAllSessions(env.Ctx, &purge{Subject: "ada", RequestId: id})),
	} {
		suite.RequireReason(t, err, codes.InvalidArgument, tenurev1.ErrorReason_ERROR_REASON_REQUEST_ID_REUSED)
	}
	assert.EqualValues(t, 2, a.get(token).Version)
	assert.Empty(t, a.ids("cy"))

	// Refusing another visitor's login would have to happen after the old token is spent, so it is a request of its own.
	visitor, _ = a.create(&creation{})
	a.rotate(&rotation{Token: visitor, Subject: "bo", RequestId: id})
	assert.Len(t, a.ids("bo"), 2)
}

func TestLostReplyHasOneEffectAndTheFirstAnswer(t *testing.T) {
	t.Parallel()
	single := suite.StartSingle(t, rig.RedisOptions{})
	single.OnEachHop(t, func(t *testing.T, hop suite.Hop) {
		a, b := instances(t, single.Env)
		subject := t.Name()

		create := &creation{Subject: subject, RequestId: suite.RequestID()}
		created, err := suite.LoseReply(t, hop, a.CreateSession, create)
		require.NoError(t, err)
		requireSame(t, created.Session, b.get(created.Token))

		update := &change{Token: created.Token, Data: []byte("cart"), Version: 1, RequestId: suite.RequestID()}
		updated, err := suite.LoseReply(t, hop, a.UpdateSession, update)
		require.NoError(t, err)
		assert.EqualValues(t, 2, updated.Session.Version)
		requireSame(t, updated.Session, b.get(created.Token))

		visitor, _ := b.create(&creation{Data: []byte("basket")})
		var rotated *tenurev1.RotateSessionResponse
		for _, old := range []string{created.Token, visitor} {
			rotated, err = suite.LoseReply(t, hop, a.RotateSession, &rotation{Token: old, Subject: subject, RequestId: suite.RequestID()})
			require.NoError(t, err)
			requireSame(t, rotated.Session, b.get(rotated.Token))
			b.requireGone(old)
		}
		assert.Equal(t, []string{created.Session.SessionId, rotated.Session.SessionId}, b.ids(subject))

		one, err := suite.LoseReply(t, hop, a.RevokeSession, &revocation{Token: rotated.Token, RequestId: suite.RequestID()})
		require.NoError(t, err)
		assert.True(t, one.Revoked)
		all, err := suite.LoseReply(t, hop, a.RevokeAllSessions, &purge{Subject: subject, RequestId: suite.RequestID()})
		require.NoError(t, err)
		assert.EqualValues(t, 1, all.Revoked)
		assert.Empty(t, b.ids(subject))
	})
}

func TestLoginSurvivesALostReplyToItsSecondStep(t *testing.T) {
	t.Parallel()
	single := suite.StartSingle(t, rig.RedisOptions{})
	a, b := instances(t, single.Env)
	visitor, _ := b.create(&creation{})
	// Only the second step sends the subject.
	trap := single.ToRedis.DropReply("ada lovelace")
	token, session := a.rotate(&rotation{Token: visitor, Subject: "ada lovelace"})
	trap.Wait()
	requireSame(t, session, b.get(token))
	assert.Len(t, b.ids("ada lovelace"), 1)
}

func TestLoginThatStopsBetweenItsStepsIsFinishedByItsRetry(t *testing.T) {
	t.Parallel()
	single := suite.StartSingle(t, rig.RedisOptions{})
	a, b := instances(t, single.Env)
	visitor, session := b.create(&creation{Data: []byte("cart")})
	login := &rotation{Token: visitor, Subject: "ada", RequestId: suite.RequestID()}

	trap, failed := single.ToRedis.HoldReply(":receipt:"), make(chan error, 1)
	go func() { failed <- suite.ErrorOf(a.RotateSession(single.Ctx, login)) }()
	trap.Wait()
	single.ServerA.Kill()
	require.Error(t, <-failed)
	b.requireGone(visitor)
	require.Empty(t, b.ids("ada"))

	// Nothing may refuse the second step.
	single.FillMemory()
	token, _ := b.rotate(login)
	assert.Equal(t, "cart", string(b.get(token).Data))
	assert.Equal(t, []string{session.SessionId}, b.ids("ada"))
}
