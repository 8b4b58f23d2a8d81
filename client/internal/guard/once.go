// Package guard is what the HTTP and gRPC middleware share.
package guard

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/tenure-dev/tenure/client"
)

const (
	maxKey    = 255
	maxResult = 1 << 20
)

// What a caller is told, beside the SDK's ErrInProgress and ErrFingerprintMismatch.
var (
	ErrBadKey   = errors.New("send one idempotency key of 1 to 255 printable ASCII characters")
	ErrNoCaller = errors.New("an idempotency key needs a caller who is signed in")
	ErrTooLarge = errors.New("this request was carried out, but its response was too large to keep")

	errRetryable = errors.New("the response is not final")
)

// OnceOptions are the settings of idempotency that do not depend on the protocol.
type OnceOptions struct {
	ClaimTTL, Retention time.Duration
	Logger              *slog.Logger
}

// Fate says what becomes of a handler's response.
type Fate int

const (
	// Keep stores it for duplicates.
	Keep Fate = iota
	// Retry frees the key, so that a duplicate runs the handler again.
	Retry
	// Omit gives duplicates ErrTooLarge.
	Omit
)

// Request identifies one request.
type Request struct {
	Caller, Key string
	Fingerprint []byte
}

// Once runs handle unless the key is taken. It returns an earlier run's response, or nil and no error if handle ran.
func Once[Response any](ctx context.Context, c *client.Client, r Request, options OnceOptions,
	handle func(context.Context) (*Response, Fate),
) (*Response, error) {
	if r.Key == "" || len(r.Key) > maxKey || strings.ContainsFunc(r.Key, func(c rune) bool { return c < ' ' || c > '~' }) {
		return nil, ErrBadKey
	}
	if r.Caller == "" {
		return nil, ErrNoCaller
	}
	ctx, cancel := detach(ctx)
	defer cancel()
	log, ran := cmp.Or(options.Logger, slog.Default()), false
	stored, err := c.Once(ctx, fmt.Sprintf("request/%x/%s", sha256.Sum256([]byte(r.Caller)), r.Key),
		client.OnceOptions{Fingerprint: r.Fingerprint, ClaimTTL: options.ClaimTTL, Retention: options.Retention, NoWait: true},
		func(ctx context.Context, attempt client.Attempt) ([]byte, error) {
			ran = true
			return encode(handle(context.WithValue(ctx, attemptKey{}, attempt)))
		})
	switch {
	case ran && errors.Is(err, client.ErrNotRecorded):
		log.ErrorContext(ctx, "a response was sent but not stored, so a retry may run its handler again", "error", err)
		return nil, nil
	case ran:
		return nil, nil
	case errors.Is(err, client.ErrResultDropped):
		return nil, ErrTooLarge
	case errors.Is(err, client.ErrInProgress), errors.Is(err, client.ErrFingerprintMismatch):
		return nil, err
	case err != nil:
		log.ErrorContext(ctx, "cannot check an idempotency key", "error", err)
		if outage(err) {
			err = ErrNoAnswer
		}
		return nil, err
	case len(stored) == 0:
		return nil, ErrTooLarge
	}
	response := new(Response)
	return response, gob.NewDecoder(bytes.NewReader(stored)).Decode(response)
}

// encode gives an empty result for a response that cannot be kept: the key must still count as used.
func encode[Response any](response *Response, fate Fate) ([]byte, error) {
	if fate == Retry {
		return nil, errRetryable
	}
	var data bytes.Buffer
	if fate == Omit || gob.NewEncoder(&data).Encode(response) != nil || data.Len() > maxResult {
		return nil, nil
	}
	return data.Bytes(), nil
}

// detach keeps a deadline and ignores cancellation. A caller who hangs up is the very one who will retry, and should
// then find the work done, not half done.
func detach(ctx context.Context) (context.Context, context.CancelFunc) {
	if deadline, ok := ctx.Deadline(); ok {
		return context.WithDeadline(context.WithoutCancel(ctx), deadline)
	}
	return context.WithCancel(context.WithoutCancel(ctx))
}

type attemptKey struct{}

// Attempt is the attempt that a handler under Once is making.
func Attempt(ctx context.Context) (client.Attempt, bool) {
	attempt, ok := ctx.Value(attemptKey{}).(client.Attempt)
	return attempt, ok
}

// Fingerprint hashes a request's parts so that they cannot run together.
func Fingerprint(body []byte, parts ...string) []byte {
	digest := sha256.New()
	_, _ = fmt.Fprintf(digest, "%q", parts)
	digest.Write(body)
	return digest.Sum(nil)
}
