package store

import "strings"

// ScanCount is about how many keys one Backend.Scan looks at.
const ScanCount = 500

// Cursor is how far a scan has got. It travels in a listing's page token, so that any instance can continue. Only the
// backend reads it.
type Cursor struct {
	// Shards go by a hash of their address: a cursor means nothing on another server, and their order changes when
	// slots move.
	Done     []string `json:"d,omitempty"` // the shards that were scanned to their end
	Shard    string   `json:"s,omitempty"` // the one being scanned
	Position uint64   `json:"c,omitempty"` // SCAN's cursor on that shard
	After    []byte   `json:"a,omitempty"` // on the embedded store, the last name that was given
	Ended    bool     `json:"e,omitempty"`
}

// Filter picks out the keys of one namespace and kind whose names begin with a prefix.
type Filter struct {
	middle string // what stands between a key's partition and its name
	prefix string
}

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`)

// Pattern is for SCAN's MATCH. It can match too much, because its first star can reach into a name in another namespace.
func (f Filter) Pattern() string {
	return keyPrefix + "{*}:" + f.middle + globEscaper.Replace(f.prefix) + "*"
}

// Names gives the record's name for each key that passes the filter.
func (f Filter) Names(keys []string) (names []string) {
	for _, key := range keys {
		_, rest, _ := strings.Cut(key, "}:")
		if name, ok := strings.CutPrefix(rest, f.middle); ok && strings.HasPrefix(name, f.prefix) && strings.HasPrefix(key, keyPrefix) {
			names = append(names, name)
		}
	}
	return names
}
