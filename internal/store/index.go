package store

import (
	"context"
	"slices"
)

// MaxIndexed is the most records in one index.
const MaxIndexed = 10_000

// Home is a hash that places a record which has no name: with its subject's other records, or else where a repeat of
// its request will look. The record's token begins with it, so that any instance can find record and index.
type Home string

// HomeLength is the length of a Home: one of these two letters, then a Hash.
const (
	HomeLength = 1 + HashLength

	indexedHome = "s"
	loneHome    = "a"
)

// SubjectHome is the home of the records that share an index, which the given texts name.
func SubjectHome(parts ...string) Home { return Home(indexedHome + Hash(parts...)) }

// Home is the home of a record that has no subject.
func (id RequestID) Home() Home { return Home(loneHome + Hash("home", string(id))) }

// CutHome splits a token into its home and the rest, which must have the given length. A token of another shape was
// never issued.
func CutHome(token string, length int) (home Home, rest string, ok bool) {
	if len(token) != HomeLength+length || !IsURLSafe(token) {
		return "", "", false
	}
	return Home(token[:HomeLength]), token[HomeLength:], true
}

// Indexed reports whether the home has an index.
func (h Home) Indexed() bool { return h[:1] == indexedHome }

var sweepScript = LoadScript(sharedFiles, "sweep.lua")

// Sweep deletes records that have left their index. They are already invalid and will expire, so a failure is no
// error: this only frees their memory and their callers' data sooner.
func (s *Store) Sweep(ctx context.Context, p Partition, names []string, key func(name string) string) {
	for chunk := range slices.Chunk(names, 1000) {
		call := Call{Script: sweepScript, Partition: p, Essential: true}
		for _, name := range chunk {
			call.Keys = append(call.Keys, key(name))
		}
		if _, err := s.Run(ctx, call); err != nil {
			return
		}
	}
}
