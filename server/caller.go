package server

import (
	"context"

	"google.golang.org/grpc/metadata"

	"github.com/tenure-dev/tenure/internal/store"
)

// caller is who makes a call, and where.
type caller struct {
	namespace store.Namespace
	key       string
}

type callerKey struct{}

func admit(ctx context.Context) (context.Context, error) {
	c := &caller{namespace: "default"}
	if names := metadata.ValueFromIncomingContext(ctx, "tenure-namespace"); len(names) > 0 {
		var err error
		if c.namespace, err = store.ParseNamespace(names[0]); err != nil {
			return ctx, err
		}
	}
	return context.WithValue(ctx, callerKey{}, c), nil
}

// namespace is where a call's records are.
func namespace(ctx context.Context) store.Namespace { return ctx.Value(callerKey{}).(*caller).namespace }

// keyName names the call's API key for the log. It is empty where the server has no keys.
func keyName(ctx context.Context) string { return ctx.Value(callerKey{}).(*caller).key }
