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

// The most members that one script reads, and the most records that one deletes.
const membersPerScript, sweptPerScript = 2000, 200

var (
	membersScript = LoadScript(sharedFiles, "members.lua")
	sweepScript   = LoadScript(sharedFiles, "sweep.lua")
)

// Members gives an index's live members in byte order. One that is added or removed meanwhile may or may not be among them.
func (s *Store) Members(ctx context.Context, p Partition, index string, essential bool) (members []string, err error) {
	call := Call{Script: membersScript, Partition: p, Keys: []string{index}, Args: []any{0, membersPerScript}, Essential: essential}
	for {
		reply, err := s.Run(ctx, call)
		if err != nil {
			return nil, err
		}
		members = append(members, reply.Texts(1)...)
		slices.Sort(members)
		if members = slices.Compact(members); reply.Int(0) == 0 {
			return members, nil
		}
		call.Args = []any{reply.Int(0), membersPerScript}
	}
}

// RunClearing runs a script that may call clear_index in index.lua, and also gives the members that it ended. The script
// takes members_were_read as a last argument, and its reply has one field and then the members that clear_index gave.
func (s *Store) RunClearing(ctx context.Context, call Call, index string) (reply Reply, ended []string, err error) {
	args := slices.Clip(call.Args)
	call.Args = append(args, false)
	if reply, err = s.Run(ctx, call); reply.Status == "crowded" {
		// The members are wanted only for Sweep, so a failure to read them must not hold up a revocation.
		ended, _ = s.Members(ctx, call.Partition, index, call.Essential)
		call.Args = append(args, true)
		reply, err = s.Run(ctx, call)
	}
	if err != nil || reply.Replayed {
		// A repeat has ended nothing, and the members that it read may have come after the first run.
		return reply, nil, err
	}
	return reply, append(ended, reply.Texts(1)...), nil
}

// Sweep deletes records that have left their index. They are already invalid and will expire, so a failure is no
// error: this only frees their memory and their callers' data sooner.
func (s *Store) Sweep(ctx context.Context, p Partition, names []string, key func(name string) string) {
	for chunk := range slices.Chunk(names, sweptPerScript) {
		call := Call{Script: sweepScript, Partition: p, Work: Work{Steps: 4 * len(chunk)}, Essential: true}
		for _, name := range chunk {
			call.Keys = append(call.Keys, key(name))
		}
		if _, err := s.Run(ctx, call); err != nil {
			return
		}
	}
}
