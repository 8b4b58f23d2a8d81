package security_test

import (
	"testing"

	"google.golang.org/grpc/codes"

	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

func TestChangeWithAnUnknownOutcomeIsLogged(t *testing.T) {
	t.Parallel()
	s := suite.StartSingle(t, rig.RedisOptions{}, "--redis-timeout", "300ms")
	s.Redis.Pause()
	defer s.Redis.Resume()

	_, err := s.A.Locks.RevokeLock(s.Ctx, &pb.RevokeLockRequest{Name: "door", Fence: 1})
	suite.RequireReason(t, err, codes.Unavailable, pb.ErrorReason_ERROR_REASON_STORE_UNAVAILABLE)
	s.ServerA.WaitLine("lock may have been revoked")

	_, err = s.A.Operations.DeleteOperation(s.Ctx, &pb.DeleteOperationRequest{Key: "charge"})
	suite.RequireReason(t, err, codes.Unavailable, pb.ErrorReason_ERROR_REASON_STORE_UNAVAILABLE)
	s.ServerA.WaitLine("operation may have been deleted")
}
