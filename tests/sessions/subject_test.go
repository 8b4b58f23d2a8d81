package sessions

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

// several makes n sessions, one after another.
func (s service) several(n int, r *creation) (tokens, ids []string) {
	s.t.Helper()
	for range n {
		token, session := s.create(r)
		tokens, ids = append(tokens, token), append(ids, session.SessionId)
	}
	return tokens, ids
}

func listShowsOldestFirst(t *testing.T, env *suite.Env) {
	a, b := instances(t, env)
	assert.Empty(t, a.ids("ada"))
	// The older one expires later.
	_, first := a.create(&creation{Subject: "ada", Data: []byte("laptop"), IdleTtl: dur(5 * time.Hour)})
	_, second := b.create(&creation{Subject: "ada", Data: []byte("phone"), IdleTtl: dur(time.Hour)})
	a.create(&creation{Subject: "bo"})

	resp, err := b.ListSessions(env.Ctx, &listing{Subject: "ada"})
	require.NoError(t, err)
	require.Len(t, resp.Sessions, 2)
	requireSame(t, first, resp.Sessions[0])
	requireSame(t, second, resp.Sessions[1])
	assert.InDelta(t, time.Hour, resp.Sessions[1].Remaining.AsDuration(), float64(slack))
	assert.InDelta(t, 24*time.Hour, resp.Sessions[1].LifetimeRemaining.AsDuration(), float64(slack))
}

func listPagesBySize(t *testing.T, env *suite.Env) {
	a, b := instances(t, env)
	tokens, ids := a.several(6, &creation{Subject: "ada"})
	assert.Equal(t, [][]string{ids[:4], ids[4:]}, b.pages(&listing{Subject: "ada", PageSize: 4}))
	assert.Equal(t, [][]string{ids[:3], ids[3:]}, b.pages(&listing{Subject: "ada", PageSize: 3}))

	page, err := a.ListSessions(env.Ctx, &listing{Subject: "ada", PageSize: 2})
	require.NoError(t, err)
	a.revoke(&revocation{Token: tokens[1]})
	a.get(tokens[0])
	assert.Equal(t, [][]string{ids[2:]}, b.pages(&listing{Subject: "ada", PageToken: page.NextPageToken}))
	_, err = b.ListSessions(env.Ctx, &listing{Subject: "bo", PageToken: page.NextPageToken})
	suite.RequireInvalid(t, err, "page_token", "same listing")
}

func listPagesByBytes(t *testing.T, env *suite.Env) {
	a, b := instances(t, env)
	_, ids := a.several(33, &creation{Subject: "ada", Data: make([]byte, 64<<10)})
	assert.Equal(t, [][]string{ids[:31], ids[31:]}, b.pages(&listing{Subject: "ada"}))
}

func revokeAllEndsOneSubject(t *testing.T, env *suite.Env) {
	a, b := instances(t, env)
	tokens, _ := a.several(3, &creation{Subject: "ada"})
	other, _ := a.create(&creation{Subject: "bo"})
	assert.Equal(t, 3, b.revokeAll(&purge{Subject: "ada"}))
	assert.Equal(t, 0, b.revokeAll(&purge{Subject: "ada"}))

	_, later := a.several(1, &creation{Subject: "ada"})
	for _, token := range tokens {
		a.requireGone(token)
	}
	assert.Equal(t, later, a.ids("ada"))
	a.get(other)
}

func revokeAllCanKeepOne(t *testing.T, env *suite.Env) {
	a, b := instances(t, env)
	tokens, ids := a.several(3, &creation{Subject: "ada"})
	assert.Equal(t, 2, b.revokeAll(&purge{Subject: "ada", ExceptSessionId: ids[1]}))
	a.requireGone(tokens[0])
	a.requireGone(tokens[2])
	a.get(tokens[1])
	assert.Equal(t, ids[1:2], a.ids("ada"))

	assert.Equal(t, 1, b.revokeAll(&purge{Subject: "ada", ExceptSessionId: ids[0]}))
	assert.Empty(t, a.ids("ada"), "keeping a revoked session does not revive it")
}

// The session is used until its first TTL has passed. If the machine stalls for a whole TTL, it may rightly be gone.
func slidSessionIsStillRevoked(t *testing.T, env *suite.Env) {
	a, b := instances(t, env)
	lastUse := time.Now()
	token, session := a.create(&creation{Subject: "ada", IdleTtl: dur(generous)})
	rig.Eventually(t, "the first TTL to pass", func() bool {
		sent := time.Now()
		slid, err := a.read(token, false)
		if err != nil {
			return true
		}
		lastUse = sent
		return slid.LifetimeRemaining.AsDuration() < 24*time.Hour-generous-brief
	})
	listed, revoked := b.ids("ada"), b.revokeAll(&purge{Subject: "ada"})
	if time.Since(lastUse) < generous-brief {
		assert.Equal(t, []string{session.SessionId}, listed)
		assert.Equal(t, 1, revoked)
	}
	a.requireGone(token)
}

func capEndsTheOldest(t *testing.T, env *suite.Env) {
	a, b := instances(t, env)
	tokens, ids := a.several(4, &creation{Subject: "ada", MaxSessions: 4})
	assert.Equal(t, ids, a.ids("ada"))
	// Use does not make a session younger.
	a.idleFor(tokens[0], 30*time.Minute, brief)
	a.get(tokens[0])

	_, newest := b.several(1, &creation{Subject: "ada", MaxSessions: 3})
	assert.Equal(t, slices.Concat(ids[2:], newest), a.ids("ada"))
	a.requireGone(tokens[0])
	a.requireGone(tokens[1])
	_, only := b.several(1, &creation{Subject: "ada", MaxSessions: 1})
	assert.Equal(t, only, a.ids("ada"))
}

func capHoldsUnderConcurrency(t *testing.T, env *suite.Env) {
	a, _ := instances(t, env)
	tokens := make([]string, 40)
	require.Equal(t, map[string]int{"OK": 40}, env.Together(40, func(i int, via *suite.Stubs) error {
		resp, err := via.Sessions.CreateSession(env.Ctx, &creation{Subject: "ada", MaxSessions: 3})
		tokens[i] = resp.GetToken()
		return err
	}))
	assert.Equal(t, map[string]int{"OK": 3, "SESSION_NOT_FOUND": 37}, env.Together(40, func(i int, _ *suite.Stubs) error {
		return suite.ErrorOf(a.read(tokens[i], true))
	}))
	assert.Len(t, a.ids("ada"), 3)
}

func expiredSessionsDoNotCount(t *testing.T, env *suite.Env) {
	a, b := instances(t, env)
	expireOne := func() {
		token, _ := a.create(&creation{Subject: "ada", IdleTtl: dur(brief)})
		a.awaitEnd(token, true)
		// The embedded store drops a key at the start of its last millisecond, which the index still counts.
		later, _ := a.create(&creation{IdleTtl: dur(brief)})
		a.awaitEnd(later, true)
	}
	_, oldest := a.several(1, &creation{Subject: "ada"})
	expireOne()
	_, newest := b.several(1, &creation{Subject: "ada", MaxSessions: 2})
	expireOne()
	assert.Equal(t, slices.Concat(oldest, newest), a.ids("ada"))
	assert.Equal(t, 2, b.revokeAll(&purge{Subject: "ada"}))
}

func subjectsAreOnlyText(t *testing.T, env *suite.Env) {
	a, b := instances(t, env)
	names := []string{"ada", "Ada", "ada ", "ad", "*", "{1}", "}:{", "a:b", "%s%d", "\x00", "\r\n", "\u00e9", "e\u0301", "007"}
	for _, name := range names {
		token, _ := a.create(&creation{Subject: name, Data: []byte("123")})
		session := b.get(token)
		assert.Equal(t, name, session.Subject)
		assert.Equal(t, "123", string(session.Data))
	}
	for _, name := range names {
		assert.Equal(t, 1, b.revokeAll(&purge{Subject: name}), "%q", name)
	}
}

func namespacesAreApart(t *testing.T, env *suite.Env) {
	a, _ := instances(t, env)
	other := service{suite.Dial(t, env.Addrs[0], env.Namespace+"2").Sessions, t, env.Ctx}
	for _, subject := range subjects {
		token, _ := a.create(&creation{Subject: subject})
		other.requireGone(token)
		assert.Zero(t, other.revokeAll(&purge{Subject: "ada"}))
		a.get(token)
	}
}
