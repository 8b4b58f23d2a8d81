package worst

import (
	"google.golang.org/protobuf/proto"

	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
)

// maxPerSubject is the most sessions or tokens that one subject has.
const maxPerSubject = 10_000

func (s *Site) createSessions(count int, subject string, size int) []*pb.CreateSessionResponse {
	return AskEach[pb.CreateSessionResponse](s, s.upTo(count), always(&pb.CreateSessionRequest{Subject: subject, Data: payload(size)}))
}

func onManySessions(subject string, request proto.Message) func(*Site) Requests {
	return func(s *Site) Requests {
		s.createSessions(maxPerSubject, subject, 100)
		return always(request)
	}
}

const largeSessions = 200

func onLargeSessions(request func(i int, token string) proto.Message) func(*Site) Requests {
	return func(s *Site) Requests {
		sessions := s.createSessions(largeSessions, name, 64*kib)
		return func(i int) proto.Message { return request(i, nth(sessions, i).Token) }
	}
}

var sessionGone = answers(pb.ErrorReason_ERROR_REASON_SESSION_NOT_FOUND)

var sessionCases = []Case{
	{Method: "CreateSession", Input: "64 KiB, in place of 10,000 others", Spends: true, Reply: 64 * kib,
		Prepare: onManySessions(name, &pb.CreateSessionRequest{Subject: name, Data: payload(64 * kib), MaxSessions: 1})},
	{Method: "GetSession", Input: "64 KiB", Reply: 64 * kib,
		Prepare: onLargeSessions(func(_ int, token string) proto.Message { return &pb.GetSessionRequest{Token: token} })},
	{Method: "UpdateSession", Input: "64 KiB", Spends: true, Reply: 64 * kib, Answers: answers(pb.ErrorReason_ERROR_REASON_STALE_VERSION),
		Prepare: onLargeSessions(func(i int, token string) proto.Message {
			return &pb.UpdateSessionRequest{Token: token, Data: payload(64 * kib), Version: int64(1 + i/largeSessions)}
		})},
	{Method: "RotateSession", Input: "64 KiB, in place of 10,000 others", Spends: true, Reply: 64 * kib, Answers: sessionGone,
		Prepare: func(s *Site) Requests {
			s.createSessions(maxPerSubject, name, 100)
			anonymous := s.createSessions(largeSessions, "", 64*kib)
			return func(i int) proto.Message {
				return &pb.RotateSessionRequest{Token: nth(anonymous, i).Token, Subject: name, MaxSessions: 1}
			}
		}},
	{Method: "RevokeSession", Input: "64 KiB", Spends: true, Reply: 1,
		Prepare: onLargeSessions(func(_ int, token string) proto.Message { return &pb.RevokeSessionRequest{Token: token} })},
	// Each listed session repeats its subject, so a short one lets the most fit a page.
	{Method: "ListSessions", Input: "10,000 sessions", Reply: 10 * kib, Prepare: onManySessions("s", &pb.ListSessionsRequest{Subject: "s"})},
	{Method: "ListSessions", Input: "sessions of 64 KiB", Reply: 256 * kib,
		Prepare: onLargeSessions(func(int, string) proto.Message { return &pb.ListSessionsRequest{Subject: name} })},
	{Method: "RevokeAllSessions", Input: "10,000 sessions", Spends: true, Reply: 1,
		Prepare: onManySessions(name, &pb.RevokeAllSessionsRequest{Subject: name})},
}
