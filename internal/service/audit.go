package service

import (
	"context"
	"log/slog"

	"github.com/tenure-dev/tenure/internal/auth"
	"github.com/tenure-dev/tenure/internal/store"
)

// audit logs a change with its details, as in "lock revoked". A call that failed with an unknown outcome may still have
// taken effect, so that is logged too.
func audit(ctx context.Context, log *slog.Logger, changed bool, err error, noun, verb string, details ...any) {
	log = log.With("key", auth.CallerOf(ctx).Key.Name(), "namespace", string(namespace(ctx)))
	switch {
	case err == nil && changed:
		log.InfoContext(ctx, noun+" "+verb, details...)
	case store.OutcomeUnknown(err):
		log.WarnContext(ctx, noun+" may have been "+verb, details...)
	}
}
