package worst

import (
	"google.golang.org/protobuf/proto"

	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
)

func tokenRequest(size int) *pb.IssueTokenRequest {
	return &pb.IssueTokenRequest{Purpose: name, Subject: name, Payload: payload(size)}
}

func onManyTokens(request proto.Message) func(*Site) Requests {
	return func(s *Site) Requests {
		s.Do(s.upTo(maxPerSubject), always(tokenRequest(100)))
		return always(request)
	}
}

func onLargeTokens(request func(token string) proto.Message) func(*Site) Requests {
	return func(s *Site) Requests {
		issued := AskEach[pb.IssueTokenResponse](s, 200, always(tokenRequest(64*kib)))
		return func(i int) proto.Message { return request(nth(issued, i).Token) }
	}
}

func codeRequest(i int) proto.Message {
	return &pb.IssueCodeRequest{Purpose: name, Subject: long(i % 200), Digits: 12, MaxAttempts: 100, Payload: payload(64 * kib)}
}

var tokenGone = answers(pb.ErrorReason_ERROR_REASON_TOKEN_NOT_FOUND)

var tokenCases = []Case{
	{Method: "IssueToken", Input: "64 KiB, in place of 10,000 others", Spends: true, Reply: 1,
		Prepare: onManyTokens(&pb.IssueTokenRequest{Purpose: name, Subject: name, Payload: payload(64 * kib), Replace: true})},
	{Method: "ConsumeToken", Input: "64 KiB", Spends: true, Reply: 64 * kib, Answers: tokenGone,
		Prepare: onLargeTokens(func(token string) proto.Message { return &pb.ConsumeTokenRequest{Purpose: name, Token: token} })},
	{Method: "PeekToken", Input: "64 KiB", Reply: 64 * kib,
		Prepare: onLargeTokens(func(token string) proto.Message { return &pb.PeekTokenRequest{Purpose: name, Token: token} })},
	{Method: "RevokeToken", Input: "64 KiB", Spends: true, Reply: 1,
		Prepare: onLargeTokens(func(token string) proto.Message { return &pb.RevokeTokenRequest{Purpose: name, Token: token} })},
	{Method: "RevokeAllTokens", Input: "10,000 tokens", Spends: true, Reply: 1,
		Prepare: onManyTokens(&pb.RevokeAllTokensRequest{Purpose: name, Subject: name})},
	{Method: "IssueCode", Input: "64 KiB", Reply: 1, Prepare: unprepared(codeRequest)},
	{Method: "ConsumeCode", Input: "64 KiB", Spends: true, Reply: 64 * kib, Answers: tokenGone, Prepare: func(s *Site) Requests {
		issued := AskEach[pb.IssueCodeResponse](s, 200, codeRequest)
		return func(i int) proto.Message {
			return &pb.ConsumeCodeRequest{Purpose: name, Subject: long(i % len(issued)), Code: nth(issued, i).Code}
		}
	}},
}
