package httpmw

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/tenure-dev/tenure/client"
	"github.com/tenure-dev/tenure/client/internal/guard"
)

// IdempotencyOptions are the optional settings of [Idempotency].
type IdempotencyOptions struct {
	// Required answers 400 to a request without a key. By default it is served as usual.
	Required bool
	// MaxRequestBytes limits the body of a request with a key, which is read ahead. The default is 1 MiB.
	MaxRequestBytes int64
	// ClaimTTL and Retention are as in [client.OnceOptions]: by default 30 s and 24 h.
	ClaimTTL, Retention time.Duration
	// Logger is told when Tenure fails. The default is [slog.Default].
	Logger *slog.Logger
}

// Idempotency serves a request with an Idempotency-Key header once. A duplicate gets the first response, marked with
// "Idempotent-Replayed: true"; or 409 while that is in flight; or 422 if its method, path, query, content type or body differs.
// GET, HEAD, OPTIONS and TRACE pass through.
//
// caller names who makes the request, so that nobody can get another's response. Where it gives "", a key is refused.
//
// A panic, or a status of 401, 408, 409, 425, 429 or 5xx, frees the key, and a duplicate runs the handler again: pass
// the key of [Attempt] downstream. Set-Cookie is sent the first time and never stored. A response over 512 KiB is sent
// the first time, and duplicates get 410. The handler's context does not end when the caller hangs up.
func Idempotency(c *client.Client, caller func(*http.Request) string, options IdempotencyOptions) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler { return &idempotent{c, caller, options, next} }
}

// Attempt gives a handler under [Idempotency] its attempt. It is false for a request without a key.
func Attempt(ctx context.Context) (client.Attempt, bool) { return guard.Attempt(ctx) }

type idempotent struct {
	client  *client.Client
	caller  func(*http.Request) string
	options IdempotencyOptions
	next    http.Handler
}

func (h *idempotent) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	keys := r.Header.Values("Idempotency-Key")
	if safe(r.Method) || len(keys) == 0 && !h.options.Required {
		h.next.ServeHTTP(w, r)
		return
	}
	body, ok := readBody(w, r, cmp.Or(h.options.MaxRequestBytes, 1<<20))
	if !ok {
		return
	}
	request := guard.Request{
		Caller: h.caller(withBody(r.Context(), r, body)), Key: parseKey(keys),
		Fingerprint: guard.Fingerprint(body, r.Method, cmp.Or(r.RequestURI, r.URL.RequestURI()), r.Header.Get("Content-Type")),
	}
	first := newRecorder(w)
	options := guard.OnceOptions{ClaimTTL: h.options.ClaimTTL, Retention: h.options.Retention, Logger: h.options.Logger}
	earlier, err := guard.Once(r.Context(), h.client, request, options, func(ctx context.Context) (*response, guard.Fate) {
		h.next.ServeHTTP(first, withBody(ctx, r, body))
		return first.conclude(ctx)
	})
	switch {
	case err != nil:
		refuse(w, err)
	case earlier != nil:
		w.Header().Set("Idempotent-Replayed", "true")
		earlier.send(w)
	case !first.spilled:
		// Only now, so that a caller who has this response can never be told that it is in flight.
		first.send(w)
	}
}

func withBody(ctx context.Context, r *http.Request, body []byte) *http.Request {
	r = r.WithContext(ctx)
	r.Body = io.NopCloser(bytes.NewReader(body))
	return r
}

func safe(method string) bool {
	return method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions || method == http.MethodTrace
}

func readBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, bool) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		problem(w, http.StatusRequestEntityTooLarge, fmt.Sprintf("the body must be at most %d bytes", tooLarge.Limit))
	} else if err != nil {
		problem(w, http.StatusBadRequest, "the body could not be read")
	} else if len(body) == 0 && (r.ContentLength > 0 || len(r.PostForm) > 0 || r.MultipartForm != nil) {
		// Every such request would look the same, and get the first one's response.
		problem(w, http.StatusInternalServerError, "other middleware read the body before the Idempotency-Key was checked")
		return nil, false
	}
	return body, err == nil
}

var unescaper = strings.NewReplacer(`\\`, `\`, `\"`, `"`)

// parseKey reads a quoted string, as the IETF draft has it, or the bare text that most clients send. It gives "" unless
// there is exactly one.
func parseKey(values []string) string {
	if len(values) != 1 {
		return ""
	}
	key := values[0]
	if len(key) >= 2 && key[0] == '"' && key[len(key)-1] == '"' {
		return unescaper.Replace(key[1 : len(key)-1])
	}
	return key
}

func refuse(w http.ResponseWriter, err error) {
	switch {
	case errors.Is(err, guard.ErrBadKey):
		problem(w, http.StatusBadRequest, "Idempotency-Key: "+err.Error())
	case errors.Is(err, guard.ErrNoCaller):
		problem(w, http.StatusForbidden, err.Error())
	case errors.Is(err, guard.ErrTooLarge):
		w.Header().Set("Idempotent-Replayed", "true")
		problem(w, http.StatusGone, err.Error())
	case errors.Is(err, client.ErrInProgress):
		w.Header().Set("Retry-After", "1")
		problem(w, http.StatusConflict, "a request with this Idempotency-Key is in progress")
	case errors.Is(err, client.ErrFingerprintMismatch):
		problem(w, http.StatusUnprocessableEntity, "this Idempotency-Key was used for another request")
	case errors.Is(err, guard.ErrNoAnswer):
		problem(w, http.StatusServiceUnavailable, err.Error())
	default:
		problem(w, http.StatusInternalServerError, "the Idempotency-Key cannot be checked")
	}
}
