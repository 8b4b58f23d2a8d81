package httpmw

import (
	"context"
	"maps"
	"net/http"
	"slices"

	"github.com/tenure-dev/tenure/client/internal/guard"
)

const maxKeptBody = 512 << 10

// passing are the refusals that the same request may not meet again.
var passing = []int{
	http.StatusUnauthorized, http.StatusRequestTimeout, http.StatusConflict, http.StatusTooEarly, http.StatusTooManyRequests,
}

// response is what is stored for duplicates. Its field names are part of the stored form.
type response struct {
	Status  int
	Headers http.Header
	Body    []byte
}

// send keeps the cookies and Vary of outer middleware, and replaces its other headers as the handler would have.
func (r *response) send(w http.ResponseWriter) {
	for name, values := range r.Headers {
		if name == "Set-Cookie" || name == "Vary" {
			values = append(w.Header()[name], values...)
		}
		w.Header()[name] = values
	}
	w.WriteHeader(r.Status)
	_, _ = w.Write(r.Body) // A failed write means that the caller has gone.
}

// recorder holds a response back. One that grows too large spills: it is sent as it is written.
type recorder struct {
	response
	to      http.ResponseWriter
	header  http.Header
	spilled bool
}

func newRecorder(to http.ResponseWriter) *recorder { return &recorder{to: to, header: http.Header{}} }

func (r *recorder) Header() http.Header { return r.header }

func (r *recorder) WriteHeader(status int) {
	if r.Status == 0 && status >= http.StatusOK {
		r.Status, r.Headers = status, r.header.Clone()
	}
}

func (r *recorder) Write(data []byte) (int, error) {
	r.WriteHeader(http.StatusOK)
	if !r.spilled && len(r.Body)+len(data) > maxKeptBody {
		r.spilled = true
		r.send(r.to)
	}
	if r.spilled {
		return r.to.Write(data)
	}
	r.Body = append(r.Body, data...)
	return len(data), nil
}

// conclude says what to store once the handler has returned.
func (r *recorder) conclude(ctx context.Context) (*response, guard.Fate) {
	if ctx.Err() != nil {
		r.WriteHeader(http.StatusServiceUnavailable) // A handler that gave up in silence has not succeeded.
	}
	r.WriteHeader(http.StatusOK)
	switch {
	case r.Status >= http.StatusInternalServerError, slices.Contains(passing, r.Status):
		return nil, guard.Retry
	case r.spilled:
		return nil, guard.Omit
	}
	kept := r.response
	kept.Headers = maps.Clone(r.Headers)
	maps.DeleteFunc(kept.Headers, func(name string, _ []string) bool { return http.CanonicalHeaderKey(name) == "Set-Cookie" })
	return &kept, guard.Keep
}
