package compat

import (
	"github.com/stretchr/testify/require"

	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/suite"
)

func operations(f *fixture) func() {
	c := pb.NewIdempotencyServiceClient(f.conn)
	begin := func(key string) *pb.BeginOperationRequest {
		return &pb.BeginOperationRequest{Key: key, Fingerprint: data, ClaimTtl: hour}
	}
	claim := func(key string) string { return once(f, c.BeginOperation, begin(key)).GetStarted().ClaimId }
	running := repeated(f, c.BeginOperation, begin("running")).GetStarted()
	repeated(f, c.CompleteOperation, &pb.CompleteOperationRequest{Key: "done", ClaimId: claim("done"), Result: data})
	repeated(f, c.CompleteOperation, &pb.CompleteOperationRequest{Key: "failed", ClaimId: claim("failed"), Result: data, Failed: true})
	repeated(f, c.AbandonOperation, &pb.AbandonOperationRequest{Key: "abandoned", ClaimId: claim("abandoned")})
	claim("deleted")
	repeated(f, c.DeleteOperation, &pb.DeleteOperationRequest{Key: "deleted"})
	for _, key := range []string{"running", "done", "failed", "abandoned"} {
		repeated(f, c.GetOperation, &pb.GetOperationRequest{Key: key})
	}

	return func() {
		require.NotNil(f, call(f, c.BeginOperation, begin("running")).GetInProgress())
		call(f, c.ExtendOperation, &pb.ExtendOperationRequest{Key: "running", ClaimId: running.ClaimId})
		call(f, c.CompleteOperation, &pb.CompleteOperationRequest{Key: "running", ClaimId: running.ClaimId, Result: data})
		for _, key := range []string{"running", "done", "failed"} {
			require.Equal(f, data, call(f, c.BeginOperation, begin(key)).GetCompleted().GetResult())
		}
		require.EqualValues(f, 2, call(f, c.BeginOperation, begin("abandoned")).GetStarted().GetAttempt())
		_, err := c.BeginOperation(f.Context(), &pb.BeginOperationRequest{Key: "done", Fingerprint: []byte("other")})
		require.Equal(f, pb.ErrorReason_ERROR_REASON_FINGERPRINT_MISMATCH, suite.Reason(err))
	}
}

func droppedResult(f *fixture) func() {
	c := pb.NewIdempotencyServiceClient(f.conn)
	begin := &pb.BeginOperationRequest{Key: "dropped", ClaimTtl: hour}
	claim := once(f, c.BeginOperation, begin).GetStarted().ClaimId
	require.NoError(f, f.redis.Client.ConfigSet(f.Context(), "maxmemory", "1").Err())
	repeated(f, c.CompleteOperation, &pb.CompleteOperationRequest{Key: "dropped", ClaimId: claim, Result: make([]byte, 1000)})
	require.NoError(f, f.redis.Client.ConfigSet(f.Context(), "maxmemory", "0").Err())
	repeated(f, c.GetOperation, &pb.GetOperationRequest{Key: "dropped"})

	return func() {
		_, err := c.BeginOperation(f.Context(), begin)
		require.Equal(f, pb.ErrorReason_ERROR_REASON_RESULT_DROPPED, suite.Reason(err))
	}
}

func sessions(f *fixture) func() {
	c := pb.NewSessionServiceClient(f.conn)
	create := func(subject string) *pb.CreateSessionRequest {
		return &pb.CreateSessionRequest{Subject: subject, Data: data, IdleTtl: hour}
	}
	token := func(subject string) string { return once(f, c.CreateSession, create(subject)).Token }
	anonymous := repeated(f, c.CreateSession, create("")).Token
	updated := once(f, c.CreateSession, create("ann"))
	repeated(f, c.UpdateSession, &pb.UpdateSessionRequest{Token: updated.Token, Data: data, Version: updated.Session.Version})
	rotated := repeated(f, c.RotateSession, &pb.RotateSessionRequest{Token: token("ann")}).Token
	loggedIn := repeated(f, c.RotateSession, &pb.RotateSessionRequest{Token: token(""), Subject: "ann"}).Token
	repeated(f, c.RevokeSession, &pb.RevokeSessionRequest{Token: token("bob")})
	token("bob")
	repeated(f, c.RevokeAllSessions, &pb.RevokeAllSessionsRequest{Subject: "bob"})
	repeated(f, c.ListSessions, &pb.ListSessionsRequest{Subject: "ann"})

	return func() {
		all := []string{updated.Token, rotated, loggedIn}
		all = append(all, call(f, c.RotateSession, &pb.RotateSessionRequest{Token: anonymous, Subject: "ann"}).Token)
		for _, token := range all {
			session := call(f, c.GetSession, &pb.GetSessionRequest{Token: token}).Session
			require.Equal(f, data, session.Data)
			require.Equal(f, "ann", session.Subject)
			call(f, c.UpdateSession, &pb.UpdateSessionRequest{Token: token, Version: session.Version})
		}
		require.EqualValues(f, len(all), call(f, c.RevokeAllSessions, &pb.RevokeAllSessionsRequest{Subject: "ann"}).Revoked)
		_, err := c.GetSession(f.Context(), &pb.GetSessionRequest{Token: rotated})
		require.Error(f, err)
	}
}

func tokens(f *fixture) func() {
	c := pb.NewTokenServiceClient(f.conn)
	issue := func(subject string) string {
		return repeated(f, c.IssueToken, &pb.IssueTokenRequest{Purpose: "reset", Subject: subject, Payload: data, Ttl: hour}).Token
	}
	bare, owned := issue(""), issue("ann")
	issue("ann")
	repeated(f, c.PeekToken, &pb.PeekTokenRequest{Purpose: "reset", Token: owned})
	repeated(f, c.ConsumeToken, &pb.ConsumeTokenRequest{Purpose: "reset", Token: issue("bob")})
	repeated(f, c.RevokeToken, &pb.RevokeTokenRequest{Purpose: "reset", Token: issue("bob")})
	issue("bob")
	repeated(f, c.RevokeAllTokens, &pb.RevokeAllTokensRequest{Purpose: "reset", Subject: "bob"})

	return func() {
		for _, token := range []string{bare, owned} {
			consume := &pb.ConsumeTokenRequest{Purpose: "reset", Token: token}
			require.Equal(f, data, call(f, c.ConsumeToken, consume).Payload)
			_, err := c.ConsumeToken(f.Context(), consume)
			require.Error(f, err)
		}
		require.EqualValues(f, 1, call(f, c.RevokeAllTokens, &pb.RevokeAllTokensRequest{Purpose: "reset", Subject: "ann"}).Revoked)
	}
}

func oneTimeCodes(f *fixture) func() {
	c := pb.NewTokenServiceClient(f.conn)
	issue := func(subject string) *pb.ConsumeCodeRequest {
		issued := repeated(f, c.IssueCode, &pb.IssueCodeRequest{Purpose: "login", Subject: subject, MaxAttempts: 2, Payload: data})
		return &pb.ConsumeCodeRequest{Purpose: "login", Subject: subject, Code: issued.Code}
	}
	fresh, guessed := issue("ann"), issue("bob")
	repeated(f, c.ConsumeCode, issue("cat"))
	guessWrongly := func() {
		wrong := string(guessed.Code[0]^1) + guessed.Code[1:]
		_, err := c.ConsumeCode(f.Context(), &pb.ConsumeCodeRequest{Purpose: "login", Subject: "bob", Code: wrong})
		require.Error(f, err)
	}
	if f.writing {
		guessWrongly()
	}

	return func() {
		require.Equal(f, data, call(f, c.ConsumeCode, fresh).Payload)
		guessWrongly()
		_, err := c.ConsumeCode(f.Context(), guessed)
		require.Error(f, err, "the earlier guess still counts")
	}
}
