package store

import (
	"context"
	"errors"
)

// The probe is a write, so that a replica or a Redis that cannot save fails it, but it changes nothing.
var probeScript = NewScript(`keep_working(KEYS[1]) return {'ok'}`)

// Check returns nil if any primary takes writes and has its replicas. One dead shard of a Cluster is no reason to
// turn callers away from the others.
func (s *Store) Check(ctx context.Context) error {
	shards, err := s.shards(ctx)
	if err != nil {
		return s.giveUp(ctx, err)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := make(chan error, len(shards))
	for _, sh := range shards {
		go func() { results <- s.probe(ctx, sh.first) }()
	}
	for range shards {
		// Overload shows that the store is in demand, not that it is down.
		if err = <-results; err == nil || errors.Is(err, ErrOverloaded) {
			return nil
		}
	}
	return err
}

func (s *Store) probe(ctx context.Context, p Partition) error {
	_, err := s.Run(ctx, Call{Script: probeScript, Partition: p, Keys: []string{p.Key("barrier")}, Essential: true})
	return err
}
