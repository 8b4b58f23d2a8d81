package store

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/redis/go-redis/v9"
)

// The errors that any primitive can pass on. Their text is safe to show to a caller.
var (
	ErrUnavailable     = errors.New("the store is unavailable")
	ErrTooFewReplicas  = errors.New("too few Redis replicas acknowledged")
	ErrDraining        = errors.New("this instance is stopping")
	ErrFull            = errors.New("the store is out of memory and refuses new state")
	ErrOverloaded      = errors.New("this instance is overloaded")
	ErrLimit           = errors.New("limit reached")
	ErrRequestIDReused = errors.New("request_id was already used with other arguments")
)

var errBarrierMoved = errors.New("a slot is moving")

func tooFewReplicas(have, want int) error {
	return fmt.Errorf("%w: %d of the %d required", ErrTooFewReplicas, have, want)
}

// unavailable keeps the library's error, which can name addresses and keys, out of the text that callers see.
type unavailable struct {
	meaning string
	cause   error
}

func (e *unavailable) Error() string        { return ErrUnavailable.Error() + ": " + e.meaning }
func (e *unavailable) Is(target error) bool { return target == ErrUnavailable }

// Detail is an error's text together with its cause in Redis or the network, for operators only.
func Detail(err error) string {
	if e, ok := errors.AsType[*unavailable](err); ok {
		return fmt.Sprintf("%v (%v)", err, e.cause)
	}
	return err.Error()
}

// explain turns the library's error into one of this package's. What remains is a fault in a script or in the stored
// data, which the server logs and does not show.
func (s *Store) explain(err error) error {
	if c, ok := conditionOf(err); ok {
		return &unavailable{c.meaning, err}
	}
	timeout, _ := errors.AsType[net.Error](err)
	switch {
	case errors.Is(err, ErrTooFewReplicas):
		return err
	case redis.HasErrorPrefix(err, "OOM"):
		return ErrFull
	case fromRedis(err):
		return fmt.Errorf("running a script: %w", err)
	case s.life.Err() != nil:
		return ErrDraining
	case errors.Is(err, errBarrierMoved):
		return &unavailable{err.Error(), err}
	case errors.Is(err, context.DeadlineExceeded), timeout != nil && timeout.Timeout():
		return &unavailable{"Redis did not answer in time", err}
	}
	return &unavailable{"Redis cannot be reached", err}
}
