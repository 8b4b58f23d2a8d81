package events

import (
	"cmp"
	"context"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/internal/validate"
)

// A stream always keeps its newest event, by which it knows the ids that it has had.
var keepCounts = validate.Counts{Min: 1, Max: maxLengths.Max, Default: 1}

// TrimRequest asks to remove the oldest events of a stream.
type TrimRequest struct {
	Stream string
	Keep   int
	// Force also removes events that a group has not finished with.
	Force     bool
	RequestID []byte
}

// Trimmed is what a trim did.
type Trimmed struct {
	Count, Length int64
	// HeldBy is the group that kept it from going further, if one did.
	HeldBy string
}

// Trim removes events that were there when it began. A repeat finishes what was interrupted.
func (m *Manager) Trim(ctx context.Context, ns store.Namespace, r TrimRequest) (Trimmed, error) {
	id, idErr := store.ParseRequestID(r.RequestID)
	keep, keepErr := keepCounts.Check("keep", r.Keep)
	if err := cmp.Or(validate.Name("name", r.Stream), keepErr, idErr); err != nil {
		return Trimmed{}, err
	}
	trim := streamCall(trimScript, ns, r.Stream, keep, r.Force)
	trim.Receipt, trim.Essential, trim.Work = id.Receipt(ns.Locate(r.Stream), "trim-event-stream", keep, r.Force), true, groupsWork
	reply, err := m.store.Run(ctx, trim)
	if err != nil {
		return Trimmed{}, err
	}
	before, goal := reply.Int(3), reply.Int(4)
	if reply.Status == "more" {
		rest := streamCall(trimRestScript, ns, r.Stream, goal, reply.Text(5), r.Force)
		rest.Work = groupsWork
		if reply, err = m.store.RunSlices(ctx, rest); err != nil {
			return Trimmed{}, err
		}
	}
	return Trimmed{Count: max(min(reply.Int(0), goal)-before, 0), Length: reply.Int(1), HeldBy: reply.Text(2)}, nil
}
