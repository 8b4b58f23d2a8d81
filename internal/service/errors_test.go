package service

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/require"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

func TestEveryReasonHasARow(t *testing.T) {
	missing := maps.Clone(tenurev1.ErrorReason_name)
	delete(missing, int32(noReason))
	delete(missing, int32(tenurev1.ErrorReason_ERROR_REASON_INVALID_ARGUMENT)) // It is a type, not a sentinel.
	for _, row := range statuses {
		delete(missing, int32(row.reason))
	}
	require.Empty(t, missing)
}
