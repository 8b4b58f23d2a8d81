// Package sessions tests SessionService through real server processes.
package sessions

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

type (
	creation   = tenurev1.CreateSessionRequest
	change     = tenurev1.UpdateSessionRequest
	rotation   = tenurev1.RotateSessionRequest
	revocation = tenurev1.RevokeSessionRequest
	purge      = tenurev1.RevokeAllSessionsRequest
	listing    = tenurev1.ListSessionsRequest
)

const (
	// brief is for a session that a test waits out, and generous for one that it uses first, if it gets there in time.
	brief, generous = 100 * time.Millisecond, time.Second
	// A fresh TTL is less than slack short of its full length.
	slack = 2 * rig.Patience
)

var dur = durationpb.New

// subjects makes a case cover both kinds of session.
var subjects = []string{"", "ada"}

// service makes one test's calls to one instance. A method that returns no error requires success.
type service struct {
	tenurev1.SessionServiceClient
	t   *testing.T
	ctx context.Context
}

func instances(t *testing.T, env *suite.Env) (service, service) {
	return service{env.A.Sessions, t, env.Ctx}, service{env.B.Sessions, t, env.Ctx}
}

func (s service) create(r *creation) (string, *tenurev1.Session) {
	s.t.Helper()
	resp, err := s.CreateSession(s.ctx, r)
	require.NoError(s.t, err)
	return resp.Token, resp.Session
}

func (s service) read(token string, peek bool) (*tenurev1.Session, error) {
	resp, err := s.GetSession(s.ctx, &tenurev1.GetSessionRequest{Token: token, Peek: peek})
	return resp.GetSession(), err
}

func (s service) get(token string) *tenurev1.Session {
	s.t.Helper()
	session, err := s.read(token, false)
	require.NoError(s.t, err)
	return session
}

func (s service) peek(token string) *tenurev1.Session {
	s.t.Helper()
	session, err := s.read(token, true)
	require.NoError(s.t, err)
	return session
}

func (s service) update(r *change) *tenurev1.Session {
	s.t.Helper()
	resp, err := s.UpdateSession(s.ctx, r)
	require.NoError(s.t, err)
	return resp.Session
}

func (s service) rotate(r *rotation) (string, *tenurev1.Session) {
	s.t.Helper()
	resp, err := s.RotateSession(s.ctx, r)
	require.NoError(s.t, err)
	return resp.Token, resp.Session
}

func (s service) revoke(r *revocation) bool {
	s.t.Helper()
	resp, err := s.RevokeSession(s.ctx, r)
	require.NoError(s.t, err)
	return resp.Revoked
}

func (s service) revokeAll(r *purge) int {
	s.t.Helper()
	resp, err := s.RevokeAllSessions(s.ctx, r)
	require.NoError(s.t, err)
	return int(resp.Revoked)
}

// pages follows a listing to its end, and gives the ids on each page.
func (s service) pages(r *listing) (pages [][]string) {
	s.t.Helper()
	for {
		resp, err := s.ListSessions(s.ctx, r)
		require.NoError(s.t, err)
		ids := []string{}
		for _, session := range resp.Sessions {
			ids = append(ids, session.SessionId)
		}
		pages = append(pages, ids)
		if r.PageToken = resp.NextPageToken; r.PageToken == "" {
			return pages
		}
	}
}

func (s service) ids(subject string) []string {
	s.t.Helper()
	pages := s.pages(&listing{Subject: subject})
	require.Len(s.t, pages, 1)
	return pages[0]
}

// requireGone tries every use of a token.
func (s service) requireGone(token string) {
	s.t.Helper()
	requireNotFound(s.t, suite.ErrorOf(s.read(token, true)))
	requireNotFound(s.t, suite.ErrorOf(s.read(token, false)))
	requireNotFound(s.t, suite.ErrorOf(s.UpdateSession(s.ctx, &change{Token: token, Version: 1})))
	requireNotFound(s.t, suite.ErrorOf(s.RotateSession(s.ctx, &rotation{Token: token})))
	requireNotFound(s.t, suite.ErrorOf(s.RotateSession(s.ctx, &rotation{Token: token, Subject: "ada"})))
	require.False(s.t, s.revoke(&revocation{Token: token}))
}

// awaitEnd keeps reading a session until that fails.
func (s service) awaitEnd(token string, peek bool) {
	s.t.Helper()
	rig.Eventually(s.t, "the session to end", func() bool { return suite.ErrorOf(s.read(token, peek)) != nil })
	s.requireGone(token)
}

// idleFor waits until the session has gone unused for d.
func (s service) idleFor(token string, idleTTL, d time.Duration) {
	s.t.Helper()
	rig.Eventually(s.t, "idle time to pass", func() bool { return s.peek(token).Remaining.AsDuration() <= idleTTL-d })
}

// unused is the time between a session's idle end and the end of its life. Only a use changes it, by making it less.
func unused(s *tenurev1.Session) time.Duration {
	return s.LifetimeRemaining.AsDuration() - s.Remaining.AsDuration()
}

func requireNotFound(t *testing.T, err error) {
	t.Helper()
	suite.RequireReason(t, err, codes.NotFound, tenurev1.ErrorReason_ERROR_REASON_SESSION_NOT_FOUND)
}

// requireSame compares all of two sessions but the times that run down.
func requireSame(t *testing.T, want, got *tenurev1.Session) {
	t.Helper()
	timeless := proto.CloneOf(got)
	timeless.Remaining, timeless.LifetimeRemaining = want.Remaining, want.LifetimeRemaining
	require.True(t, proto.Equal(want, timeless), "want %v\ngot  %v", want, got)
}
