package session

import (
	"crypto/rand"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/storetest"
)

const ns = storetest.Namespace

// endOfLifeOffset is where record.lua keeps that field.
const endOfLifeOffset = 72

var cart = []byte("cart")

// fixture is a Manager on its own Redis.
type fixture struct {
	*Manager
	t     *testing.T
	redis *rig.Redis
}

func start(t *testing.T) fixture {
	t.Parallel()
	s, node := storetest.Start(t)
	return fixture{New(s), t, node}
}

func newID() []byte { return []byte(rand.Text()) }

func (f fixture) create(c Creation) Issued {
	f.t.Helper()
	issued, err := f.Create(f.t.Context(), ns, c)
	require.NoError(f.t, err)
	return issued
}

func (f fixture) rotate(r Rotation) Issued {
	f.t.Helper()
	issued, err := f.Rotate(f.t.Context(), ns, r)
	require.NoError(f.t, err)
	return issued
}

func (f fixture) peek(s Issued) Session {
	f.t.Helper()
	session, err := f.Get(f.t.Context(), ns, s.Token, true)
	require.NoError(f.t, err)
	return session
}

func (f fixture) requireEnded(s Issued) {
	f.t.Helper()
	_, err := f.Get(f.t.Context(), ns, s.Token, false)
	require.ErrorIs(f.t, err, ErrNotFound)
}

// ids lists a subject's sessions in pages of two.
func (f fixture) ids(subject string) (ids []string) {
	f.t.Helper()
	for token := ""; ; {
		page, next, err := f.List(f.t.Context(), ns, subject, 2, token)
		require.NoError(f.t, err)
		for _, session := range page {
			ids = append(ids, session.ID)
		}
		if token = next; token == "" {
			return ids
		}
	}
}

func (f fixture) keyOf(s Issued) string {
	loc, id, err := find(ns, s.Token)
	require.NoError(f.t, err)
	return loc.record(id)
}

func (f fixture) moveEndOfLife(s Issued, fromNow time.Duration) {
	digits := fmt.Sprintf("%013d", time.Now().Add(fromNow).UnixMilli())
	require.NoError(f.t, f.redis.Client.SetRange(f.t.Context(), f.keyOf(s), endOfLifeOffset, digits).Err())
}

func TestOnlyTheWholeTokenOpensASession(t *testing.T) {
	f := start(t)
	s := f.create(Creation{Subject: "ada", Data: cart})
	got := f.peek(s)
	require.Equal(t, []any{s.ID, "ada", cart, int64(1)}, []any{got.ID, got.Subject, got.Data, got.Version})
	f.requireEnded(Issued{Token: s.Token[:len(s.Token)-store.SecretLength] + store.NewSecret()})
}

func TestRepeatedCreateGivesTheSameToken(t *testing.T) {
	f, c := start(t), Creation{Subject: "ada", RequestID: newID()}
	require.Equal(t, f.create(c), f.create(c))
	require.Len(t, f.ids("ada"), 1)
}

func TestGetRestartsTheIdleTTLAndAPeekDoesNot(t *testing.T) {
	f := start(t)
	s := f.create(Creation{IdleTTL: new(3 * time.Hour)})
	require.True(t, f.redis.Client.PExpire(t.Context(), f.keyOf(s), time.Hour).Val())
	for range 2 {
		require.LessOrEqual(t, f.peek(s).Remaining, time.Hour)
	}
	_, err := f.Get(t.Context(), ns, s.Token, false)
	require.NoError(t, err)
	require.Greater(t, f.peek(s).Remaining, 2*time.Hour)
}

func TestNoUseKeepsASessionPastItsLifetime(t *testing.T) {
	f := start(t)
	s := f.create(Creation{IdleTTL: new(3 * time.Hour)})
	f.moveEndOfLife(s, time.Hour)
	_, err := f.Get(t.Context(), ns, s.Token, false)
	require.NoError(t, err)
	require.Less(t, f.peek(s).Remaining, 2*time.Hour)
	f.moveEndOfLife(s, -time.Minute)
	f.requireEnded(s)
}

func TestUpdateNeedsTheCurrentVersionAndCountsOnce(t *testing.T) {
	f := start(t)
	s := f.create(Creation{})
	change := Change{Token: s.Token, Data: cart, Version: 1, RequestID: newID()}
	for range 2 {
		updated, err := f.Update(t.Context(), ns, change)
		require.NoError(t, err)
		require.EqualValues(t, 2, updated.Version)
	}
	_, err := f.Update(t.Context(), ns, Change{Token: s.Token, Version: 1})
	require.ErrorIs(t, err, ErrStaleVersion)
	require.Equal(t, cart, f.peek(s).Data)
}

func TestRotationReplacesTheTokenAndKeepsTheSession(t *testing.T) {
	f := start(t)
	old := f.create(Creation{Subject: "ada", Data: cart})
	rotation := Rotation{Token: old.Token, RequestID: newID()}
	rotated := f.rotate(rotation)
	require.Equal(t, rotated, f.rotate(rotation))
	f.requireEnded(old)
	require.Equal(t, cart, f.peek(rotated).Data)
	require.Equal(t, []string{old.ID}, f.ids("ada"))
}

func TestLoginGivesAnAnonymousSessionItsSubject(t *testing.T) {
	f := start(t)
	anonymous := f.create(Creation{Data: cart})
	login := Rotation{Token: anonymous.Token, Subject: "ada", RequestID: newID()}
	loggedIn := f.rotate(login)
	require.Equal(t, loggedIn, f.rotate(login))
	f.requireEnded(anonymous)
	require.Equal(t, cart, f.peek(loggedIn).Data)
	require.Equal(t, []string{anonymous.ID}, f.ids("ada"))
}

func TestSessionNeverChangesItsSubject(t *testing.T) {
	f := start(t)
	s := f.create(Creation{Subject: "ada"})
	_, err := f.Rotate(t.Context(), ns, Rotation{Token: s.Token, Subject: "bob"})
	require.ErrorIs(t, err, ErrSubjectMismatch)
	require.Equal(t, "ada", f.peek(s).Subject)
}

func TestMaxSessionsEndsTheOldest(t *testing.T) {
	f, c := start(t), Creation{Subject: "ada", MaxSessions: 3}
	oldest, second, third, newest := f.create(c), f.create(c), f.create(c), f.create(c)
	f.requireEnded(oldest)
	require.Equal(t, []string{second.ID, third.ID, newest.ID}, f.ids("ada"))
	require.Zero(t, f.redis.Client.Exists(t.Context(), f.keyOf(oldest)).Val())
}

func TestSessionIsRevokedByItsTokenOrBySubjectAndID(t *testing.T) {
	f, c := start(t), Creation{Subject: "ada"}
	first, second := f.create(c), f.create(c)
	for _, r := range []Revocation{{Token: first.Token}, {Subject: "ada", ID: second.ID}} {
		for _, wasLive := range []bool{true, false} {
			revoked, err := f.Revoke(t.Context(), ns, r)
			require.NoError(t, err)
			require.Equal(t, wasLive, revoked)
		}
	}
	f.requireEnded(first)
	f.requireEnded(second)
}

func TestRevokeAllSparesTheExceptionOtherSubjectsAndLaterSessions(t *testing.T) {
	f, c, id := start(t), Creation{Subject: "ada"}, newID()
	kept, ended, other := f.create(c), f.create(c), f.create(Creation{Subject: "bob"})
	revokeAll := func() {
		count, err := f.RevokeAll(t.Context(), ns, "ada", kept.ID, id)
		require.NoError(t, err)
		require.Equal(t, 1, count)
	}
	revokeAll()
	later := f.create(c)
	revokeAll()
	f.requireEnded(ended)
	require.Equal(t, []string{kept.ID, later.ID}, f.ids("ada"))
	require.Equal(t, []string{other.ID}, f.ids("bob"))
}

// Records are deleted after the script that revokes them, and that step may fail.
func TestSessionThatLeftItsIndexIsEndedThoughItsRecordRemains(t *testing.T) {
	f := start(t)
	s := f.create(Creation{Subject: "ada"})
	require.EqualValues(t, 1, f.redis.Client.Del(t.Context(), locate(ns, store.SubjectHome("ada")).index()).Val())
	f.requireEnded(s)
}

func TestRedisThatIsOutOfMemoryStillServesAndRevokesSessions(t *testing.T) {
	f := start(t)
	s, anonymous := f.create(Creation{Subject: "ada"}), f.create(Creation{})
	require.NoError(t, f.redis.Client.ConfigSet(t.Context(), "maxmemory", "1").Err())
	_, err := f.Create(t.Context(), ns, Creation{Subject: "ada"})
	require.ErrorIs(t, err, store.ErrFull)
	_, err = f.Rotate(t.Context(), ns, Rotation{Token: anonymous.Token, Subject: "ada"})
	require.ErrorIs(t, err, store.ErrFull)
	for _, token := range []string{s.Token, anonymous.Token} {
		_, err = f.Get(t.Context(), ns, token, false)
		require.NoError(t, err)
		revoked, err := f.Revoke(t.Context(), ns, Revocation{Token: token})
		require.NoError(t, err)
		require.True(t, revoked)
	}
}
