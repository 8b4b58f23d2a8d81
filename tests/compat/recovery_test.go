package compat

import (
	"strings"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"github.com/tenure-dev/tenure/internal/store"
	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/suite"
)

const markerKey = "tenure:v1:{0}:marker"

// recovery has a marker, and the recovery hold of one lock's partition.
func recovery(f *fixture) func() {
	locks, request := pb.NewLockServiceClient(f.conn), &pb.AcquireLockRequest{Name: "held back"}
	markerID := func() string { return strings.Fields(f.do("GET", markerKey).(string))[1] }
	id := f.keep("marker", func() string {
		f.do("DEL", markerKey)
		require.Error(f, suite.ErrorOf(locks.AcquireLock(f.Context(), request)))
		// One copy of the hold is enough for a fixture.
		for _, key := range f.keys("*:hold") {
			if key != store.Namespace("default").Locate(request.Name).Partition.Key(store.HoldKind) {
				f.do("DEL", key)
			}
		}
		f.savesMarker = true
		return markerID()
	})
	return func() {
		// The fixture's own server has seen another marker, which this one has not.
		_, err := suite.Dial(f, f.serve("--recovery-period", "0").Addr, "").Locks.AcquireLock(f.Context(), request)
		suite.RequireReason(f, err, codes.Unavailable, pb.ErrorReason_ERROR_REASON_RECOVERING)
		require.ErrorContains(f, err, "Redis has lost writes")
		require.Equal(f, id, markerID(), "a marker that cannot be read is made anew")
	}
}
