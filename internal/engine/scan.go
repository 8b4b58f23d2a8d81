package engine

import (
	"context"
	"slices"
	"strconv"

	"github.com/tenure-dev/tenure/internal/store"
)

// SCAN runs inside a script so that it travels like any other call. What a listing leaves out is an answer too, and so
// must come from a primary whose replicas have acknowledged.
var scanScript = store.ForeignScript(`return redis.call('SCAN', ARGV[1], 'MATCH', ARGV[2], 'COUNT', ARGV[3])`)

// Scan implements store.Backend. It goes through the shards one after another.
func (e *Engine) Scan(ctx context.Context, filter store.Filter, at *store.Cursor) ([]string, error) {
	if e.embedded != nil {
		return e.embedded.scan(filter, at), nil
	}
	left, err := e.primaries(ctx)
	if err != nil {
		return nil, e.giveUp(ctx, err)
	}
	left = slices.DeleteFunc(left, func(p primary) bool { return slices.Contains(at.Done, p.addressHash) })
	if len(left) == 0 {
		at.Ended = true
		return nil, nil
	}
	shard := left[max(0, slices.IndexFunc(left, func(p primary) bool { return p.addressHash == at.Shard }))]
	if shard.addressHash != at.Shard {
		at.Shard, at.Position = shard.addressHash, 0
	}
	// A cursor means nothing to another server, so this call follows no redirect and is not sent again.
	call := store.Call{Script: scanScript, Partition: shard.first, Args: []any{at.Position, filter.Pattern(), store.ScanCount}}
	call.Work.Steps = store.ScanCount
	namespace := store.CallerOf(ctx).Namespace
	places := e.placesFor(&call)
	if !shard.general.ordinary.Take(string(namespace), places) {
		return nil, errNoPlace
	}
	defer shard.general.ordinary.Return(string(namespace), places)
	j := newJob(ctx, &call, namespace, true, false)
	shard.general.submit(j)
	select {
	case <-j.finished:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if j.err != nil {
		return nil, e.giveUp(ctx, j.err)
	}
	reply := j.value.([]any)
	var keys []string
	for _, key := range reply[1].([]any) {
		keys = append(keys, key.(string))
	}
	if at.Position, err = strconv.ParseUint(reply[0].(string), 10, 64); err == nil && at.Position == 0 {
		at.Done, at.Shard, at.Ended = append(at.Done, at.Shard), "", len(left) == 1
	}
	return filter.Names(keys), err
}
