package store

import (
	"errors"
	"fmt"
	"time"
)

// HoldKind is the key, in each partition, that hold.lua reads.
var HoldKind = NewKind("hold")

// ErrRecovering matches a HoldError.
var ErrRecovering = errors.New("no new lease or claim is granted")

// HoldError is what Run makes of the status 'recovering', which a script returns with the two values of recovery_hold().
// Await goes on waiting through it.
type HoldError struct {
	Remaining time.Duration
	Cause     string
}

func (e *HoldError) Error() string {
	return fmt.Sprintf("%v for %v, so that earlier holders can learn of their loss: %s",
		ErrRecovering, (e.Remaining + time.Second - 1).Truncate(time.Second), e.Cause)
}

// Is matches ErrRecovering. It matches ErrUnavailable too, because an earlier send of the call may have been granted.
func (e *HoldError) Is(target error) bool { return target == ErrRecovering || target == ErrUnavailable }

// RetryAfter is when the hold ends.
func (e *HoldError) RetryAfter() time.Duration { return e.Remaining }

// RefuseNewState makes every call that grants something, or that must take effect only once, fail with reason. Nil ends
// that. It is for a Redis that could lose what it acknowledges. Reads, renewals and releases go on.
func (s *Store) RefuseNewState(reason error) { s.refusal.Store(&reason) }

func (s *Store) refuses(call *Call) error {
	if reason := s.refusal.Load(); reason != nil && (call.Script.grants || call.Script.hasReceipt && !call.Essential) {
		return *reason
	}
	return nil
}
