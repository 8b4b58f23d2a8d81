package store

import (
	"context"
	"slices"
	"time"
)

// Call is one run of a script. A reply can be lost and the script sent again, so every script must be harmless to
// repeat: by its nature, or through a receipt.
type Call struct {
	Script    *Script
	Partition Partition
	Keys      []string // all in Partition
	Args      []any    // strings, byte slices, integers and booleans
	// Receipt is for a script that includes store/receipt.lua, and for no other.
	Receipt Receipt
	// Essential marks work that keeps or frees something already granted. It has room of its own under overload.
	Essential bool
	// WakeWhenQueued names a topic. Its listeners on this instance are woken as soon as the script is queued for Redis,
	// so that their own scripts may follow it in the same pipeline. Nothing promises that they do.
	WakeWhenQueued string
}

// Result is a script's return value, as a Backend got it from Redis.
type Result struct {
	// Value is nil, a string, an int64, or a []any of those.
	Value any
	// SentAt and Resent are as in Reply.
	SentAt time.Time
	Resent bool
}

// Run runs a script, and sends it again for a second or so while its outcome is unknown. If it then fails with an error
// for which OutcomeUnknown is true, the script may have run, or may yet run.
func (s *Store) Run(ctx context.Context, call Call) (Reply, error) {
	if err := s.refuses(&call); err != nil {
		return Reply{}, err
	}
	if call.Script.hasReceipt {
		call.Keys = append(slices.Clip(call.Keys), call.Receipt.key)
		call.Args = append(slices.Clip(call.Args), call.Receipt.digest, s.config.ReplayWindow.Milliseconds())
	}
	result, err := s.backend.Send(ctx, call)
	if err != nil {
		return Reply{}, err
	}
	reply := newReply(result)
	call.Script.observe(reply)
	if reply.Status == "recovering" {
		return Reply{}, &HoldError{Remaining: reply.Duration(0), Cause: reply.Text(1)}
	}
	if call.Script.hasReceipt {
		return s.openReceipt(reply)
	}
	return reply, nil
}

// Foreign is the Partition of a call whose one key follows another program's naming, as a bridged lock's does.
const Foreign Partition = Partitions

// RunForeign is Run for a script that Tenure did not write, or whose key it did not name. The script may return any value.
func (s *Store) RunForeign(ctx context.Context, script *Script, key string, args ...any) (any, error) {
	result, err := s.backend.Send(ctx, Call{Script: script, Partition: Foreign, Keys: []string{key}, Args: args, Essential: true})
	return result.Value, err
}
