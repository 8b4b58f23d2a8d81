package flags

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/internal/validate"
)

// Sixteen full bitmaps are 128 MiB, which would keep Redis busy for far too long. So a combination that does not fit one
// slice is made slice by slice. Each covers the same users of all sources, so every user is still judged at one moment.

const (
	maxSources = 16
	// bytesPerScript is what one slice may copy, of all sources and the result together.
	bytesPerScript = 3 << 19
	// These are the Work of allocating the largest bitmap, and of counting or freeing it.
	allocateSteps, freeSteps = 3000, 1000
	// draftTTL is how long a draft outlives its last slice if its instance dies.
	draftTTL = time.Minute
	// maxLargeStores bounds a namespace's large combinations with a destination on one instance, and so their drafts.
	maxLargeStores = 16
)

var (
	combineScript       = store.LoadScript(sources, "combine.lua")
	combineIntoScript   = store.LoadScript(sources, "combine_into.lua")
	combineBeginScript  = store.LoadScript(sources, "combine_begin.lua")
	combineSliceScript  = store.LoadScript(sources, "combine_slice.lua")
	combineFinishScript = store.LoadScript(sources, "combine_finish.lua")
	dropDraftScript     = store.LoadScript(sources, "drop_draft.lua")
)

var (
	errDraftGone   = store.Unavailable("Redis lost the unfinished result, and the destination is as it was", nil)
	errLargeStores = fmt.Errorf("%w: this namespace is storing %d large combinations", store.ErrOverloaded, maxLargeStores)
)

// Operation says which users a combination has.
type Operation string

// The operations, as combination.lua knows them.
const (
	And    Operation = "AND"
	Or     Operation = "OR"
	AndNot Operation = "AND NOT"
)

// Combination combines bitmaps of one group. Without a Destination it only counts.
type Combination struct {
	Operation   Operation
	Group       string
	Sources     []string
	Destination string
	TTL         *time.Duration
	RequestID   []byte
}

// combining is one call of Combine.
type combining struct {
	*Manager
	ns          store.Namespace
	scope       store.Scope
	operation   Operation
	sources     []string // keys
	sliceLength int

	// These are for a call with a destination.
	name, destination string // its name and key
	ttl               time.Duration
	id                store.RequestID
}

// Combine counts the users in the result.
func (m *Manager) Combine(ctx context.Context, ns store.Namespace, r Combination) (int64, error) {
	id, idErr := store.ParseRequestID(r.RequestID)
	ttl, ttlErr := validate.RecordTTL.Check("ttl", r.TTL)
	if err := cmp.Or(r.check(), ttlErr, idErr); err != nil {
		return 0, err
	}
	destination := Bitmap{r.Group, r.Destination}
	c := combining{
		Manager: m, ns: ns, scope: destination.scope(ns), operation: r.Operation, sliceLength: bytesPerScript / (len(r.Sources) + 2),
		name: r.Destination, destination: destination.key(ns), ttl: ttl, id: id,
	}
	for _, source := range r.Sources {
		c.sources = append(c.sources, Bitmap{r.Group, source}.key(ns))
	}
	if r.Destination == "" {
		return c.countOnly(ctx)
	}
	into := c.sliceCall(combineIntoScript, 0, c.destination)
	into.Args, into.Receipt = append(into.Args, ttl.Milliseconds()), c.receipt("")
	reply, err := m.store.Run(ctx, into)
	switch {
	case err != nil:
		return 0, err
	case reply.Status == "large":
		return c.storeLarge(ctx, int(reply.Int(0)))
	}
	return reply.Int(0), nil
}

func (c *combining) countOnly(ctx context.Context) (int64, error) {
	first, err := c.store.Run(ctx, c.sliceCall(combineScript, 0))
	if err != nil {
		return 0, err
	}
	rest, err := c.sumSlices(ctx, c.sliceLength, int(first.Int(1)), func(offset int) store.Call { return c.sliceCall(combineScript, offset) })
	return first.Int(0) + rest, err
}

// storeLarge builds the result in a draft, which then replaces the destination in one step. If the destination is a
// source, that would lose the bits that others set in it meanwhile. So there, each slice is written in place.
func (c *combining) storeLarge(ctx context.Context, length int) (int64, error) {
	if !c.countLargeStore(c.ns, 1) {
		return 0, errLargeStores
	}
	defer c.countLargeStore(c.ns, -1)
	if slices.Contains(c.sources, c.destination) {
		count, err := c.storeThrough(ctx, c.destination, 0, length)
		return count, store.Midway(err)
	}
	draft := c.scope.Key(scratchKind, store.NewSecret())
	count, err := c.storeThrough(ctx, draft, draftTTL, length)
	if err != nil {
		// This only saves memory, since the draft expires.
		drop := store.Call{Script: dropDraftScript, Partition: c.scope.Partition, Keys: []string{draft}, Essential: true}
		drop.Work.Steps = freeSteps
		_, _ = c.store.Run(context.WithoutCancel(ctx), drop)
	}
	return count, err
}

// storeThrough writes all slices to a target, which is a draft if it is given a TTL.
func (c *combining) storeThrough(ctx context.Context, target string, targetTTL time.Duration, length int) (int64, error) {
	if _, err := c.store.Run(ctx, store.Call{
		Script: combineBeginScript, Partition: c.scope.Partition, Keys: []string{target},
		Args: []any{length, targetTTL.Milliseconds()}, Work: store.Work{Steps: length / (maxBitmap / allocateSteps)},
	}); err != nil {
		return 0, err
	}
	count, err := c.sumSlices(ctx, 0, length, func(offset int) store.Call {
		slice := c.sliceCall(combineSliceScript, offset, target)
		slice.Args, slice.Receipt = append(slice.Args, targetTTL.Milliseconds()), c.receipt(fmt.Sprintf("%s-%d-", target, offset))
		slice.Essential = target == c.destination
		return slice
	})
	if err != nil {
		return 0, err
	}
	return c.runStep(ctx, store.Call{
		Script: combineFinishScript, Partition: c.scope.Partition, Keys: []string{target, c.destination},
		Args: []any{count, c.ttl.Milliseconds()}, Receipt: c.receipt(""), Work: store.Work{Steps: freeSteps}, Essential: true,
	})
}

// sumSlices runs a call for each slice between two offsets, and adds up their counts.
func (c *combining) sumSlices(ctx context.Context, from, to int, callFor func(offset int) store.Call) (int64, error) {
	var total atomic.Int64
	err := store.ReadEach(ctx, max(to-from+c.sliceLength-1, 0)/c.sliceLength, func(ctx context.Context, i int) error {
		call := callFor(from + i*c.sliceLength)
		call.Work.Steps = 4*len(c.sources) + bytesPerScript>>10
		count, err := c.runStep(ctx, call)
		total.Add(count)
		return err
	})
	return total.Load(), err
}

func (c *combining) runStep(ctx context.Context, call store.Call) (int64, error) {
	reply, err := c.store.Run(ctx, call)
	switch {
	case err != nil:
		return 0, err
	case reply.Status == "gone":
		return 0, errDraftGone
	}
	return reply.Int(0), nil
}

// sliceCall makes a call with the keys and arguments that combination.lua expects, and then any other keys.
func (c *combining) sliceCall(script *store.Script, offset int, others ...string) store.Call {
	scratch := []string{c.scope.Key(scratchKind, ""), c.scope.Key(scratchKind, "piece")}
	return store.Call{
		Script: script, Partition: c.scope.Partition, Keys: slices.Concat(scratch, c.sources, others),
		Args: []any{string(c.operation), len(c.sources), c.sliceLength, offset},
	}
}

// receipt is for a part of the request, or with "" for all of it.
func (c *combining) receipt(part string) store.Receipt {
	keys := slices.Concat([]string{c.scope.Key(scratchKind, "")}, c.sources, []string{c.destination})
	return c.id.Receipt(c.scope, part+"combine-bitmaps:"+c.name, c.operation, keys, c.ttl)
}

// countLargeStore changes the count of a namespace's large combinations, unless that would pass the limit.
func (m *Manager) countLargeStore(ns store.Namespace, change int) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.largeStores[ns]+change > maxLargeStores {
		return false
	}
	if m.largeStores[ns] += change; m.largeStores[ns] == 0 {
		delete(m.largeStores, ns)
	}
	return true
}

func (c Combination) check() error {
	switch {
	case c.Operation == "":
		return validate.Invalid("operation", "must be AND, OR or AND_NOT")
	case len(c.Sources) == 0 || len(c.Sources) > maxSources:
		return validate.Invalid("sources", "must name 1 to %d bitmaps, not %d", maxSources, len(c.Sources))
	case c.TTL != nil && c.Destination == "":
		return validate.Invalid("ttl", "needs a destination")
	}
	for _, source := range c.Sources {
		if err := (Bitmap{c.Group, source}).check("sources"); err != nil {
			return err
		}
	}
	return validate.Text("destination", c.Destination)
}
