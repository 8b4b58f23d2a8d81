package server

import (
	"context"
	"log/slog"

	"github.com/tenure-dev/tenure/internal/store"
)

// audit logs an operator's change, as in "lock revoked". It also covers a change whose outcome is unknown, so that none
// takes effect without a line.
func audit(ctx context.Context, log *slog.Logger, changed bool, err error, noun, verb string, details ...any) {
	log = log.With("key", keyName(ctx), "namespace", string(namespace(ctx)))
	switch {
	case err == nil && changed:
		log.InfoContext(ctx, noun+" "+verb, details...)
	case store.OutcomeUnknown(err):
		log.WarnContext(ctx, noun+" may have been "+verb, details...)
	}
}
