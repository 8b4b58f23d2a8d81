package security_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/suite"
)

// aimAtCounts fills in any request of the counters or the rate limits.
func aimAtCounts[Request proto.Message](t *testing.T, request Request) Request {
	const fields = `{"name": "a", "names": ["a"], "member": "a", "delta": 1, "limit": 1, "period": "3600s"}`
	require.NoError(t, protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal([]byte(fields), request))
	return request
}

func makeCounts(ctx context.Context, t *testing.T, stubs *suite.Stubs) {
	t.Helper()
	counters, limits := tenurev1.NewCounterServiceClient(stubs.Conn), tenurev1.NewRateLimitServiceClient(stubs.Conn)
	require.NoError(t, suite.ErrorOf(counters.AddCounter(ctx, aimAtCounts(t, &tenurev1.AddCounterRequest{}))))
	require.NoError(t, suite.ErrorOf(counters.AddShardedCounter(ctx, aimAtCounts(t, &tenurev1.AddShardedCounterRequest{}))))
	require.NoError(t, suite.ErrorOf(counters.AddCounterMember(ctx, aimAtCounts(t, &tenurev1.AddCounterMemberRequest{}))))
	require.NoError(t, suite.ErrorOf(limits.UseRateLimit(ctx, aimAtCounts(t, &tenurev1.UseRateLimitRequest{}))))
}
