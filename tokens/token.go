package tokens

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/internal/validate"
)

var tokenTTLs = validate.Durations{Min: 100 * time.Millisecond, Max: 365 * validate.Day, Default: 15 * time.Minute}

// TokenRequest asks for a new token.
type TokenRequest struct {
	Purpose   string
	Subject   string // may be empty
	Payload   []byte
	TTL       *time.Duration
	Replace   bool // end the subject's earlier tokens for this purpose
	RequestID []byte
}

// Contents are what a token was issued with.
type Contents struct {
	Subject string
	Payload []byte
}

// Issue makes a token.
func (m *Manager) Issue(ctx context.Context, ns store.Namespace, r TokenRequest) (string, error) {
	ttl, ttlErr := tokenTTLs.Check("ttl", r.TTL)
	request, requestErr := store.ParseRequestID(r.RequestID)
	if err := cmp.Or(validate.Name("purpose", r.Purpose), validate.Text("subject", r.Subject),
		validate.Size("payload", r.Payload, maxPayload), ttlErr, requestErr); err != nil {
		return "", err
	}
	home := request.Home()
	if r.Subject != "" {
		home = store.SubjectHome(r.Purpose, r.Subject)
	} else if r.Replace {
		return "", validate.Invalid("replace", "needs a subject")
	}
	loc, token := locate(ns, home), string(home)+store.NewSecret()
	call := loc.call(issueScript, r.Purpose, token, request.Seal(token), r.Subject, r.Payload, ttl.Milliseconds(), r.Replace, store.MaxIndexed)
	call.Receipt = request.Receipt(loc.Scope, "issue-token", r.Purpose, r.Payload, ttl, r.Replace)
	reply, ended, err := m.store.RunClearing(ctx, call, loc.index())
	if err != nil {
		return "", err
	}
	if reply.Status == "limit" {
		return "", fmt.Errorf("%w: the subject has %d tokens for this purpose", store.ErrLimit, store.MaxIndexed)
	}
	m.store.Sweep(ctx, loc.Partition, ended, loc.record)
	return request.Unseal(reply.Text(0))
}

// Peek reads a token, and says how long it has left.
func (m *Manager) Peek(ctx context.Context, ns store.Namespace, purpose, token string) (Contents, time.Duration, error) {
	loc, err := find(ns, purpose, token)
	if err != nil {
		return Contents{}, 0, err
	}
	reply, err := found(m.store.Run(ctx, loc.call(peekScript, purpose, token)))
	if err != nil {
		return Contents{}, 0, err
	}
	return readContents(reply), reply.Duration(2), nil
}

// Consume spends a token. Only one request gets its contents.
func (m *Manager) Consume(ctx context.Context, ns store.Namespace, purpose, token string, requestID []byte) (Contents, error) {
	reply, err := m.spend(ctx, ns, purpose, token, requestID, true)
	if err != nil {
		return Contents{}, err
	}
	return readContents(reply), nil
}

// Revoke ends a token unused, and reports whether it was live.
func (m *Manager) Revoke(ctx context.Context, ns store.Namespace, purpose, token string, requestID []byte) (bool, error) {
	_, err := m.spend(ctx, ns, purpose, token, requestID, false)
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

func (m *Manager) spend(ctx context.Context, ns store.Namespace, purpose, token string, requestID []byte, consume bool) (store.Reply, error) {
	request, requestErr := store.ParseRequestID(requestID)
	loc, err := find(ns, purpose, token)
	if err := cmp.Or(requestErr, err); err != nil {
		return store.Reply{}, err
	}
	action := "revoke-token"
	if consume {
		action = "consume-token"
	}
	call := loc.call(spendScript, purpose, token, consume)
	call.Receipt, call.Essential = request.Receipt(loc.Scope, action, call.Args...), true
	return found(m.store.Run(ctx, call))
}

// find checks a purpose and a token, and gives the location that the token names.
func find(ns store.Namespace, purpose, token string) (location, error) {
	if err := cmp.Or(validate.Name("purpose", purpose), validate.Name("token", token)); err != nil {
		return location{}, err
	}
	home, _, ok := store.CutHome(token, store.SecretLength)
	if !ok {
		return location{}, ErrNotFound
	}
	return locate(ns, home), nil
}

// found turns the reply absent into an error.
func found(reply store.Reply, err error) (store.Reply, error) {
	if err == nil && reply.Status == "absent" {
		return reply, ErrNotFound
	}
	return reply, err
}

func readContents(reply store.Reply) Contents {
	return Contents{Subject: reply.Text(0), Payload: []byte(reply.Text(1))}
}
