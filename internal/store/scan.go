package store

import (
	"bytes"
	"context"
	"slices"
	"strings"
)

// position is where a listing goes on. It travels in the page token, so any instance can continue. Shards go by a hash
// of their address: a cursor means nothing on another server, and their order changes when slots move.
type position struct {
	Done   []string `json:"d,omitempty"` // the shards that were scanned to their end
	Shard  string   `json:"s,omitempty"` // the one being scanned
	Cursor uint64   `json:"c,omitempty"`
	After  []byte   `json:"a,omitempty"` // the embedded store's cursor: the last name that it gave
	Ended  bool     `json:"e,omitempty"`
	// Found are names that were scanned but not yet shown. As strings, JSON could make them six times as long.
	Found [][]byte `json:"f,omitempty"`
}

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`)

// scan takes one step through the keys that have middle, a namespace and a kind, between their partition and name.
func (s *Store) scan(ctx context.Context, middle, prefix string, at *position) error {
	if s.embedded != nil {
		at.takeSorted(namesOf(s.embedded.server.Keys(), middle, prefix))
		return nil
	}
	shards, err := s.shards(ctx)
	if err != nil {
		return s.giveUp(ctx, err)
	}
	shards = slices.DeleteFunc(shards, func(sh shard) bool { return slices.Contains(at.Done, sh.id()) })
	if len(shards) == 0 {
		at.Ended = true
		return nil
	}
	sh := shards[max(0, slices.IndexFunc(shards, func(sh shard) bool { return sh.id() == at.Shard }))]
	if sh.id() != at.Shard {
		at.Shard, at.Cursor = sh.id(), 0
	}
	keys, cursor, err := sh.client.Scan(ctx, at.Cursor, "tenure:v1:{*}:"+middle+globEscaper.Replace(prefix)+"*", scanCount).Result()
	if err != nil {
		return s.giveUp(ctx, err)
	}
	// What a listing leaves out is an answer too, so the probe's barrier covers what the scan saw.
	if s.minReplicas > 0 {
		if err := s.probe(ctx, sh.first); err != nil {
			return err
		}
	}
	at.Found = append(at.Found, namesOf(keys, middle, prefix)...)
	if at.Cursor = cursor; cursor == 0 {
		at.Done, at.Shard, at.Ended = append(at.Done, at.Shard), "", len(shards) == 1
	}
	return nil
}

func (sh shard) id() string { return ID(sh.client.Options().Addr) }

// takeSorted stands in for a cursor on the embedded store, whose SCAN gives every key at once.
func (at *position) takeSorted(names [][]byte) {
	names = slices.DeleteFunc(names, func(name []byte) bool { return bytes.Compare(name, at.After) <= 0 })
	slices.SortFunc(names, bytes.Compare)
	if at.Ended = len(names) <= scanCount; !at.Ended {
		names, at.After = names[:scanCount], names[scanCount-1]
	}
	at.Found = append(at.Found, names...)
}

// namesOf reads each key properly, because a pattern's first star can reach into a name in another namespace.
func namesOf(keys []string, middle, prefix string) (names [][]byte) {
	for _, key := range keys {
		_, rest, _ := strings.Cut(key, "}:")
		if name, ok := strings.CutPrefix(rest, middle); ok && strings.HasPrefix(name, prefix) && strings.HasPrefix(key, "tenure:v1:") {
			names = append(names, []byte(name))
		}
	}
	return names
}
