package store

import (
	"context"
	"errors"
	"fmt"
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

// OutcomeUnknown reports whether a call that failed with err may have taken effect all the same.
func OutcomeUnknown(err error) bool {
	return errors.Is(err, ErrUnavailable) || errors.Is(err, ErrTooFewReplicas) || errors.Is(err, ErrDraining) ||
		errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

// Midway is for the error of a later step of a call that may have changed something already. ErrOverloaded and ErrFull
// would tell the caller that nothing has, so they become ErrUnavailable, after which the caller repeats the request.
func Midway(err error) error {
	if errors.Is(err, ErrOverloaded) || errors.Is(err, ErrFull) {
		return Unavailable("the call was interrupted, and a retry finishes it: "+err.Error(), nil)
	}
	return err
}

// Unavailable makes an error that matches ErrUnavailable. Callers see the meaning. The cause can name addresses and
// keys, so only Detail shows it.
func Unavailable(meaning string, cause error) error { return &unavailable{meaning, cause} }

type unavailable struct {
	meaning string
	cause   error
}

func (e *unavailable) Error() string        { return ErrUnavailable.Error() + ": " + e.meaning }
func (e *unavailable) Is(target error) bool { return target == ErrUnavailable }

// Cause is the error of Redis or the network behind one that Unavailable made, and otherwise nil.
func Cause(err error) error {
	if e, ok := errors.AsType[*unavailable](err); ok {
		return e.cause
	}
	return nil
}

// Detail is an error's text together with its cause in Redis or the network, for operators only.
func Detail(err error) string {
	if cause := Cause(err); cause != nil {
		return fmt.Sprintf("%v (%v)", err, cause)
	}
	return err.Error()
}
