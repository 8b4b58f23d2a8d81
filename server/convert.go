package server

import (
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
)

// duration is nil for an unset field. A value too large for a time.Duration saturates, and so fails any range check.
func duration(d *durationpb.Duration) *time.Duration {
	if d == nil {
		return nil
	}
	return new(d.AsDuration())
}
