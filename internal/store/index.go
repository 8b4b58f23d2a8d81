package store

import (
	"context"
	_ "embed"
	"slices"
)

// IndexSource holds the Lua functions for a subject's index, for scripts to include.
//
//go:embed index.lua
var IndexSource string

var sweepScript = NewScript(`redis.call('DEL', unpack(KEYS)) return {'ok'}`)

// Sweep deletes records that have left their index. They are already invalid and will expire, so a failure is no
// error: this only frees their memory and their callers' data sooner.
func (s *Store) Sweep(ctx context.Context, p Partition, keys []string) {
	for chunk := range slices.Chunk(keys, 1000) {
		if _, err := s.Run(ctx, Call{Script: sweepScript, Partition: p, Keys: chunk, Essential: true}); err != nil {
			return
		}
	}
}
