// Package ids tests IdService and PresenceService through real server processes.
package ids

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

func TestServices(t *testing.T) {
	t.Parallel()
	suite.Run(t,
		blocksFollowEachOther, concurrentBlocksLeaveNoGapOrOverlap, sequenceIsExactUpToTheInt64Maximum,
		codesHaveTheirLengthAndAlphabet, poolIssuesHalfItsSpaceAndNoCodeTwice, repeatGetsTheFirstAnswer,
		sequencesHandOutEachIDOnce, shortCodesEndWithAClearError,
		memberIsOnlineUntilItLeaves, lastHeartbeatSetsTheExpiry, repeatedLeaveSparesALaterHeartbeat,
		pagesListEachMemberOnceThroughHeartbeats, prefixSelectsMembers, badFieldsAreNamed)
}

type (
	block     = pb.ReserveIdsRequest
	take      = pb.TakeShortCodesRequest
	heartbeat = pb.SendHeartbeatRequest
	departure = pb.EndPresenceRequest
	listing   = pb.ListPresenceRequest
)

const (
	// name is that of the sequence, pool or group, unless a test says otherwise.
	name  = "{shop}:*"
	brief = 100 * time.Millisecond
	// twoLetterCodes is half of 62 × 62.
	twoLetterCodes = 1922
)

// caller makes one test's calls to one instance. A method that returns no error requires success.
type caller struct {
	pb.IdServiceClient
	pb.PresenceServiceClient
	t   *testing.T
	ctx context.Context
}

func callers(t *testing.T, env *suite.Env) (a, b caller) {
	via := func(s *suite.Stubs) caller {
		return caller{pb.NewIdServiceClient(s.Conn), pb.NewPresenceServiceClient(s.Conn), t, env.Ctx}
	}
	return via(env.A), via(env.B)
}

func (c caller) reserve(r *block) [2]int64 {
	c.t.Helper()
	resp, err := c.ReserveIds(c.ctx, r)
	require.NoError(c.t, err)
	return [2]int64{resp.First, resp.Last}
}

func (c caller) take(r *take) []string {
	c.t.Helper()
	resp, err := c.TakeShortCodes(c.ctx, r)
	require.NoError(c.t, err)
	return resp.Codes
}

func (c caller) beat(member string, ttl time.Duration) {
	c.t.Helper()
	_, err := c.SendHeartbeat(c.ctx, &heartbeat{Name: name, Member: member, Ttl: durationpb.New(ttl)})
	require.NoError(c.t, err)
}

func (c caller) leave(member string, requestID []byte) bool {
	c.t.Helper()
	resp, err := c.EndPresence(c.ctx, &departure{Name: name, Member: member, RequestId: requestID})
	require.NoError(c.t, err)
	return resp.Left
}

func (c caller) get(member string) *pb.GetPresenceResponse {
	c.t.Helper()
	resp, err := c.GetPresence(c.ctx, &pb.GetPresenceRequest{Name: name, Member: member})
	require.NoError(c.t, err)
	return resp
}

func (c caller) awaitOffline(member string) {
	c.t.Helper()
	rig.Eventually(c.t, "a heartbeat to expire", func() bool { return !c.get(member).Online })
}

func (c caller) count() int {
	c.t.Helper()
	resp, err := c.GetPresenceCount(c.ctx, &pb.GetPresenceCountRequest{Name: name})
	require.NoError(c.t, err)
	return int(resp.Count)
}

func (c caller) page(r *listing) (members []string, next string) {
	c.t.Helper()
	r.Name = name
	resp, err := c.ListPresence(c.ctx, r)
	require.NoError(c.t, err)
	for _, m := range resp.Members {
		members = append(members, m.Member)
	}
	return members, resp.NextPageToken
}

func (c caller) list(prefix string) []string {
	c.t.Helper()
	members, next := c.page(&listing{Prefix: prefix})
	require.Empty(c.t, next)
	return members
}

func distinct[T comparable](items []T) int {
	seen := map[T]bool{}
	for _, item := range items {
		seen[item] = true
	}
	return len(seen)
}

func requireExhausted(t *testing.T, err error) {
	t.Helper()
	suite.RequireReason(t, err, codes.ResourceExhausted, pb.ErrorReason_ERROR_REASON_IDS_EXHAUSTED)
}
