package ids

import (
	"context"
	"fmt"
	"math"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/internal/validate"
)

var blockSizes = validate.Counts{Min: 1, Max: 1_000_000, Default: 1}

// BlockRequest asks for the next Count IDs of a sequence, none of them below AtLeast.
type BlockRequest struct {
	Name      string
	Count     int
	AtLeast   int64
	RequestID []byte
}

// Reserve takes a block, and returns its lowest and highest ID.
func (m *Manager) Reserve(ctx context.Context, ns store.Namespace, r BlockRequest) (first, last int64, err error) {
	if err := validate.Name("name", r.Name); err != nil {
		return 0, 0, err
	}
	count, err := blockSizes.Check("count", r.Count)
	if err != nil {
		return 0, 0, err
	}
	if r.AtLeast < 0 {
		return 0, 0, validate.Invalid("at_least", "must be 0 or more, not %d", r.AtLeast)
	}
	id, err := store.ParseRequestID(r.RequestID)
	if err != nil {
		return 0, 0, err
	}
	scope := ns.Locate(r.Name)
	reply, err := m.store.Run(ctx, store.Call{
		Script: reserveScript, Partition: scope.Partition, Keys: []string{scope.Key(sequenceKind, r.Name)},
		Args:    []any{count, max(r.AtLeast-1, 0), math.MaxInt64 - int64(count)},
		Receipt: id.Receipt(scope, "reserve-ids", count, r.AtLeast),
	})
	if err != nil {
		return 0, 0, err
	}
	if reply.Status == "exhausted" {
		return 0, 0, fmt.Errorf("%w: a block of %d would take the sequence past the int64 maximum", ErrExhausted, count)
	}
	return reply.Int(0) + 1, reply.Int(0) + int64(count), nil
}
