package engine

import (
	"context"
	"errors"

	"github.com/tenure-dev/tenure/internal/store"
)

// This is a write, so that it fails on a replica or on a Redis that cannot save, but it changes nothing.
var checkScript = store.ForeignScript(`return redis.call('PEXPIREAT', KEYS[1], 1, 'GT')`)

// Check returns nil if any primary takes writes and has its replicas. One dead shard of a Cluster is no reason to
// turn callers away from the others.
func (e *Engine) Check(ctx context.Context) error {
	primaries, err := e.primaries(ctx)
	if err != nil {
		return e.giveUp(ctx, err)
	}
	// The slower shards' checks run on after the first has passed. They are what notices a loss on a shard that is idle.
	results := make(chan error, len(primaries))
	for _, p := range primaries {
		go func() { results <- e.checkLanes(ctx, p.first) }()
	}
	for range primaries {
		// Overload shows that Redis is in demand, not that it is down.
		if err = <-results; err == nil || errors.Is(err, store.ErrOverloaded) {
			return nil
		}
	}
	return err
}

// checkLanes also keeps a connection open in each lane. One that is open may work when no new one can be made.
func (e *Engine) checkLanes(ctx context.Context, p store.Partition) (err error) {
	call := store.Call{Script: checkScript, Partition: p, Keys: []string{p.Key(barrierKind)}, Essential: true}
	if _, err = e.Send(ctx, call); err == nil {
		call.LeaseLane = true
		_, err = e.Send(ctx, call)
	}
	return err
}
