package topology

import (
	"testing"

	"github.com/stretchr/testify/require"

	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/rig"
)

func TestDocumentedACLIsEnoughForShortCodes(t *testing.T) {
	t.Parallel()
	node := rig.StartRedis(t, restricted(rig.RedisOptions{}, documentedACL(t, "Short codes")...))
	s := serve(t, node.URL())
	require.Len(t, must(s, pb.NewIdServiceClient(s.Conn).TakeShortCodes, &pb.TakeShortCodesRequest{Name: "a"}).GetCodes(), 1)
	requireNothingDenied(t, []*rig.Redis{node})
}
