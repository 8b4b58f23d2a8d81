package worst

import (
	"google.golang.org/protobuf/proto"

	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
)

// BeginOperations claims operations, and returns the request that would complete each with a result of 1 MiB.
func (s *Site) BeginOperations(count int, fingerprint []byte) []*pb.CompleteOperationRequest {
	begun := AskEach[pb.BeginOperationResponse](s, count, func(i int) proto.Message {
		return &pb.BeginOperationRequest{Key: long(i), Fingerprint: fingerprint, ClaimTtl: day}
	})
	return list(count, func(i int) *pb.CompleteOperationRequest {
		return &pb.CompleteOperationRequest{Key: long(i), ClaimId: begun[i].GetStarted().GetClaimId(), Result: payload(mib)}
	})
}

// onResults completes a few of so many operations with 1 MiB each.
func onResults(operations int, fingerprint []byte, request func(key string) proto.Message) func(*Site) Requests {
	return func(s *Site) Requests {
		completions := s.BeginOperations(operations, fingerprint)
		s.Do(few, func(i int) proto.Message { return completions[i] })
		return func(i int) proto.Message { return request(long(i % few)) }
	}
}

func onOperationClaims(request func(*pb.CompleteOperationRequest) proto.Message) func(*Site) Requests {
	return func(s *Site) Requests {
		claims := s.BeginOperations(200, nil)
		return func(i int) proto.Message { return request(nth(claims, i)) }
	}
}

var operationCases = []Case{
	{Method: "BeginOperation", Input: "a fingerprint and a result of 1 MiB", Reply: mib, Callers: uploaders,
		Prepare: onResults(few, payload(mib), func(key string) proto.Message {
			return &pb.BeginOperationRequest{Key: key, Fingerprint: payload(mib)}
		})},
	{Method: "GetOperation", Input: "a result of 1 MiB", Reply: mib,
		Prepare: onResults(few, nil, func(key string) proto.Message { return &pb.GetOperationRequest{Key: key} })},
	{Method: "DeleteOperation", Input: "a result of 1 MiB", Spends: true, Reply: 1,
		Prepare: onResults(few, nil, func(key string) proto.Message { return &pb.DeleteOperationRequest{Key: key} })},
	{Method: "ListOperations", Input: "1,000 operations, 16 with 1 MiB", Reply: 100 * kib,
		Prepare: onResults(1000, nil, func(string) proto.Message { return &pb.ListOperationsRequest{Prefix: padding, PageSize: 1000} })},
	{Method: "CompleteOperation", Input: "a result of 1 MiB", Spends: true, Callers: uploaders,
		Prepare: onOperationClaims(func(c *pb.CompleteOperationRequest) proto.Message { return c })},
	{Method: "ExtendOperation", Input: "a live claim", Reply: 1, Prepare: onOperationClaims(func(c *pb.CompleteOperationRequest) proto.Message {
		return &pb.ExtendOperationRequest{Key: c.Key, ClaimId: c.ClaimId, ClaimTtl: day}
	})},
	{Method: "AbandonOperation", Input: "a live claim", Spends: true, Answers: claimLost,
		Prepare: onOperationClaims(func(c *pb.CompleteOperationRequest) proto.Message {
			return &pb.AbandonOperationRequest{Key: c.Key, ClaimId: c.ClaimId}
		})},
}
