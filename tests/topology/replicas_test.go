package topology

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

// managed is a primary and a replica behind one endpoint.
type managed struct {
	*rig.Pair
	endpoint *rig.Proxy
}

func startManaged(t *testing.T, options rig.RedisOptions) *managed {
	t.Helper()
	pair := rig.StartPair(t, options)
	return &managed{pair, rig.StartProxy(t, pair.Primary.Addr)}
}

func (m *managed) url() string { return m.Primary.URLVia(m.endpoint.Addr) }

// failOver leaves open connections with the old primary, which now answers READONLY.
func (m *managed) failOver() {
	m.Promote()
	m.Rejoin()
	m.endpoint.SetTarget(m.Primary.Addr)
}

func TestModeMustBeChosenWhereNobodyCanConfirmThePrimary(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) string{
		"one endpoint": func(t *testing.T) string { return startManaged(t, rig.RedisOptions{}).url() },
		"Cluster": func(t *testing.T) string {
			return rig.StartCluster(t, rig.ClusterOptions{Primaries: 1, Replicas: 1}).URL()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := start(t)
			message := refusal(t, url)
			require.Contains(t, message, "--min-replicas 1")
			require.Contains(t, message, "could grant a lock twice")
			serve(t, url, "--min-replicas", "0").lock("a")
		})
	}
}

// requireEveryAnswerWaits sees that no RPC answers while the replica is paused, and that each does on a later repeat.
func requireEveryAnswerWaits(t *testing.T, s *service, replica *rig.Redis) {
	calls := s.prepareTour()
	refusals := tour{
		acquiring(s.lock("held").Name),
		&pb.GetOperationRequest{Key: "unknown"},
		&pb.UpdateSessionRequest{Token: s.session("").Token, Version: 7},
		&pb.ConsumeCodeRequest{Purpose: "unknown", Subject: "unknown", Code: "1"},
	}
	all := slices.Concat(calls, refusals)

	replica.Pause()
	for i, err := range all.each(func(request proto.Message) error { return s.send(t.Context(), request) })() {
		assert.Contains(t, []pb.ErrorReason{
			pb.ErrorReason_ERROR_REASON_TOO_FEW_REPLICAS, pb.ErrorReason_ERROR_REASON_STORE_UNAVAILABLE,
		}, suite.Reason(err), "%T: %v", all[i], err)
	}
	requireTooFew(t, func() error { return s.send(t.Context(), calls[0]) })
	replica.Resume()
	s.begin(calls)()
}

func TestEveryAnswerWaitsForTheReplica(t *testing.T) {
	onEveryBuild(t, func(t *testing.T, build rig.RedisOptions) {
		pair := rig.StartPair(t, build)
		requireEveryAnswerWaits(t, serve(t, pair.Primary.URL(), "--min-replicas", "1"), pair.Replica)
	})
}

func TestEveryAnswerWaitsForTheReplicaInACluster(t *testing.T) {
	t.Parallel()
	cluster := rig.StartCluster(t, rig.ClusterOptions{Primaries: 1, Replicas: 1, DownAfter: rig.Patience})
	requireEveryAnswerWaits(t, serve(t, cluster.URL(), "--min-replicas", "1"), cluster.Nodes[1])
}

func TestEveryAnswerWaitsForBothReplicasUnderSentinel(t *testing.T) {
	t.Parallel()
	group := rig.StartSentinel(t, rig.SentinelOptions{DownAfter: rig.Patience})
	requireEveryAnswerWaits(t, serve(t, group.URL(), "--min-replicas", "2"), group.Nodes[2])
}

func TestUnreplicatedGrantIsNotReported(t *testing.T) {
	t.Parallel()
	redis := startManaged(t, rig.RedisOptions{})
	s := serve(t, redis.url(), "--min-replicas", "1")

	redis.CutOff(redis.Replica)
	first := acquiring("a")
	requireTooFew(t, func() error { return s.send(t.Context(), first) })
	redis.failOver()
	s.lock("a")
	_, err := answer(s, s.Locks.AcquireLock, first)
	suite.RequireReason(t, err, codes.Aborted, pb.ErrorReason_ERROR_REASON_LOCK_HELD)
}

func TestForgottenGrantIsLostAtRenewalAndOutrankedByTheNext(t *testing.T) {
	t.Parallel()
	redis := startManaged(t, rig.RedisOptions{})
	s := serve(t, redis.url(), "--min-replicas", "0")

	redis.CutOff(redis.Replica)
	first := s.lock("a")
	redis.failOver()
	require.Greater(t, s.lock("a").Fence, first.Fence)
	_, err := answer(s, s.Locks.RenewLock, renewing(first))
	suite.RequireReason(t, err, codes.FailedPrecondition, pb.ErrorReason_ERROR_REASON_LEASE_LOST)
}

func TestUnreplicatedRevokeIsNotReportedEvenTheSecondTime(t *testing.T) {
	onEveryBuild(t, func(t *testing.T, build rig.RedisOptions) {
		redis := startManaged(t, build)
		a, b := serve(t, redis.url(), "--min-replicas", "1"), serve(t, redis.url(), "--min-replicas", "1")
		token := a.session("ada").Token

		redis.CutOff(redis.Replica)
		revoke := &pb.RevokeSessionRequest{Token: token, RequestId: id()}
		requireTooFew(t, func() error { return a.send(t.Context(), revoke) })
		// These find nothing left to write, on a connection that has written nothing.
		requireTooFew(t, func() error { return b.send(t.Context(), revoke) })
		requireTooFew(t, func() error { return b.send(t.Context(), &pb.RevokeSessionRequest{Token: token}) })

		redis.failOver()
		must(a, a.Sessions.GetSession, &pb.GetSessionRequest{Token: token})
		require.True(t, must(b, b.Sessions.RevokeSession, revoke).Revoked)
	})
}
