package sdk_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/client"
	"github.com/tenure-dev/tenure/tests/suite"
)

func TestUnsendableValueIsNamedAtAnyDepth(t *testing.T) {
	w := newWorld(t)
	for field, err := range map[string]error{
		"name":    suite.ErrorOf(w.direct.GetLock(w.ctx, "\xff")),
		"names":   suite.ErrorOf(w.direct.GetCounters(w.ctx, "fine", "\xff")),
		"sources": suite.ErrorOf(w.direct.CombineBitmaps(w.ctx, client.BitmapOr, []string{"\xff"}, client.CombineBitmapsOptions{})),
		"value":   w.direct.SetCacheEntry(w.ctx, "page", make([]byte, 5<<20), client.CacheOptions{}),
	} {
		require.ErrorIs(t, err, client.ErrInvalidArgument, field)
		detail, _ := errors.AsType[*client.Error](err)
		require.Equal(t, field, detail.Metadata["field"])
	}
}
