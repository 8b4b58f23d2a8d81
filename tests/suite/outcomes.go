package suite

import (
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"google.golang.org/grpc/codes"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

// Together makes n calls at once, through A and B in turn. It counts how they ended: "OK", a reason without its
// prefix, or the text of an error that has none.
func (e *Env) Together(n int, call func(i int, via *Stubs) error) map[string]int {
	errs, start := make([]error, n), make(chan struct{})
	var calls sync.WaitGroup
	for i := range n {
		calls.Go(func() {
			<-start
			errs[i] = call(i, []*Stubs{e.A, e.B}[i%2])
		})
	}
	close(start)
	calls.Wait()
	counts := map[string]int{}
	for _, err := range errs {
		switch info := Info(err); {
		case err == nil:
			counts["OK"]++
		case info != nil:
			counts[strings.TrimPrefix(info.GetReason(), "ERROR_REASON_")]++
		default:
			counts[err.Error()]++
		}
	}
	return counts
}

// RequireInvalid fails the test unless err refuses this field, in a message that names it and its limit.
func RequireInvalid(t testing.TB, err error, field, limit string) {
	t.Helper()
	RequireReason(t, err, codes.InvalidArgument, tenurev1.ErrorReason_ERROR_REASON_INVALID_ARGUMENT)
	assert.Equal(t, field, Info(err).GetMetadata()["field"], "error: %v", err)
	assert.ErrorContains(t, err, field)
	assert.ErrorContains(t, err, limit)
}

// ErrorOf keeps only the error of a call.
func ErrorOf[Response any](_ Response, err error) error { return err }
