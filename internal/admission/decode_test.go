package admission

import (
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/tenure-dev/tenure/internal/validate"
	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

func TestItemsAreCountedBeforeAnyIsDecoded(t *testing.T) {
	for field, with := range map[string]func(items int) proto.Message{
		"names":  func(n int) proto.Message { return &tenurev1.GetCountersRequest{Names: make([]string, n)} },
		"users":  func(n int) proto.Message { return &tenurev1.GetBitsRequest{Users: make([]int64, n)} },
		"calls":  func(n int) proto.Message { return &tenurev1.BatchRequest{Calls: make([]*tenurev1.BatchCall, n)} },
		"cancel": func(n int) proto.Message { return &tenurev1.BatchRequest{Cancel: make([]int32, n)} },
		"headers": func(n int) proto.Message {
			return &tenurev1.BatchRequest{Calls: []*tenurev1.BatchCall{{Headers: make([]*tenurev1.BatchHeader, n-1)}}}
		},
	} {
		encoded, err := proto.Marshal(with(maxItems))
		require.NoError(t, err)
		request := with(1)
		require.NoError(t, Decode(encoded, request), field)
		require.Equal(t, len(encoded), proto.Size(request))
		require.ErrorIs(t, Decode(encoded[:len(encoded)-1], request), errUndecodable)

		encoded, err = proto.Marshal(with(maxItems + 1))
		require.NoError(t, err)
		proto.Reset(request)
		var invalid *validate.Error
		require.ErrorAs(t, Decode(encoded, request), &invalid)
		require.Equal(t, field, invalid.Field)
		require.Zero(t, proto.Size(request))
	}
}
