package server

import (
	"context"
	"fmt"

	"google.golang.org/grpc/metadata"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/internal/validate"
)

const namespaceHeader = "tenure-namespace"

// caller is a context that knows who makes a call, and where.
type caller struct {
	context.Context
	key       *apiKey
	namespace store.Namespace
}

type callerKey struct{}

func (c *caller) Value(key any) any {
	if key == (callerKey{}) {
		return c
	}
	return c.Context.Value(key)
}

// callerOf is nil for a call that has not been admitted, or that needs no key.
func callerOf(ctx context.Context) *caller {
	c, _ := ctx.Value(callerKey{}).(*caller)
	return c
}

// namespace is where a call's records are.
func namespace(ctx context.Context) store.Namespace { return callerOf(ctx).namespace }

// keyName names the call's API key for the log. It is empty where the server has no keys.
func keyName(ctx context.Context) string { return callerOf(ctx).key.name }

// admit checks that the caller may use a method, and gives the context for its handler. A call in a batch has the
// stream's caller, unless it has headers of its own.
func (s *Server) admit(ctx context.Context, need rights) (context.Context, error) {
	switch need {
	case public:
		return ctx, nil
	case closed:
		return ctx, fmt.Errorf("%w: no right covers this method", errPermissionDenied)
	}
	c := callerOf(ctx)
	if c == nil {
		var err error
		if c, err = s.identify(ctx); err != nil {
			return ctx, err
		}
		ctx = c
	}
	if missing := need &^ c.key.rights; missing != 0 {
		return ctx, fmt.Errorf("%w: the API key %q lacks %s", errPermissionDenied, c.key.name, missing.describe())
	}
	return ctx, nil
}

func (s *Server) identify(ctx context.Context) (*caller, error) {
	key := anybody
	if s.keys != nil {
		var err error
		if key, err = s.keys.find(metadata.ValueFromIncomingContext(ctx, "authorization")); err != nil {
			return nil, err
		}
	}
	ns, err := key.choose(metadata.ValueFromIncomingContext(ctx, namespaceHeader))
	if err != nil {
		return nil, err
	}
	return &caller{Context: ctx, key: key, namespace: ns}, nil
}

// choose gives the namespace for the values of a call's header. Asking for another than the key's own is refused, not
// ignored: two callers who believe that they share a lock must never get two.
func (k *apiKey) choose(headers []string) (store.Namespace, error) {
	switch {
	case len(headers) > 1:
		return "", validate.Invalid("namespace", "must be sent once, in the header %s", namespaceHeader)
	case len(headers) == 0 || headers[0] == string(k.namespace):
		return k.namespace, nil
	case k.rights&operator == 0:
		return "", fmt.Errorf("%w: the API key %q is for the namespace %q only", errPermissionDenied, k.name, k.namespace)
	}
	return store.ParseNamespace(headers[0])
}
