package store

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// Page asks for one page of the records whose names begin with Prefix.
type Page struct {
	Prefix string
	Size   int
	Token  string
}

// MaxPageBytes is where a page ends, so that it fits gRPC's default message size.
const MaxPageBytes = 2 << 20

// ErrBadPageToken is the answer to a page token that no listing gave.
var ErrBadPageToken = Invalid("page_token", "must come from the previous page of the same listing")

var pageSizes = Counts{Min: 1, Max: 1000, Default: 100}

const (
	// One page looks at no more than scanSteps × scanCount keys, however few of them match.
	scanSteps, scanCount = 100, 500
	readsAtOnce          = 32
)

// position is where a listing goes on. It travels in the page token, so any instance can continue.
type position struct {
	Shard   Partition `json:"s"` // the first partition of the shard being scanned; Partitions after the last shard
	Address string    `json:"a"` // a hash of that shard's address, since a cursor means nothing on another server
	Cursor  uint64    `json:"c"`
	Found   []string  `json:"f"` // names that were scanned but not yet shown
}

// List gives a page of the records of one kind, and the token of the next page if there is one. read returns a record
// and roughly its size in bytes, or a size of 0 if it is gone.
func List[T any](ctx context.Context, s *Store, ns Namespace, kind string, page Page,
	read func(ctx context.Context, name string) (T, int, error),
) ([]T, string, error) {
	size, at, err := page.check()
	if err != nil {
		return nil, "", err
	}
	for step := 0; step < scanSteps && len(at.Found) < size && at.Shard < Partitions; step++ {
		if err := s.scan(ctx, ns, kind, page.Prefix, &at); err != nil {
			return nil, "", s.giveUp(ctx, err)
		}
	}
	var records []T
	total := 0
	for names := range slices.Chunk(at.Found[:min(size, len(at.Found))], readsAtOnce) {
		batch, sizes := make([]T, len(names)), make([]int, len(names))
		var reads errgroup.Group
		for i, name := range names {
			reads.Go(func() (err error) {
				batch[i], sizes[i], err = read(ctx, name)
				return err
			})
		}
		if err := reads.Wait(); err != nil {
			return nil, "", err
		}
		for i, record := range batch {
			if total += sizes[i]; total > MaxPageBytes && len(records) > 0 {
				return records, at.token(), nil
			}
			if at.Found = at.Found[1:]; sizes[i] > 0 {
				records = append(records, record)
			}
		}
	}
	return records, at.token(), nil
}

func (p Page) check() (size int, at position, err error) {
	if err := CheckText("prefix", p.Prefix); err != nil {
		return 0, at, err
	}
	if size, err = pageSizes.Check("page_size", p.Size); err != nil || p.Token == "" {
		return size, at, err
	}
	data, err := base64.RawURLEncoding.DecodeString(p.Token)
	if err != nil || json.Unmarshal(data, &at) != nil || slices.ContainsFunc(at.Found, func(name string) bool {
		return CheckName("", name) != nil || !strings.HasPrefix(name, p.Prefix)
	}) {
		return 0, at, ErrBadPageToken
	}
	return size, at, nil
}

func (at position) token() string {
	if at.Shard >= Partitions && len(at.Found) == 0 {
		return ""
	}
	data, _ := json.Marshal(at) // Numbers and strings always encode.
	return base64.RawURLEncoding.EncodeToString(data)
}

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`)

// scan takes one SCAN step.
func (s *Store) scan(ctx context.Context, ns Namespace, kind, prefix string, at *position) error {
	shards, err := s.shards(ctx)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(shards, func(sh shard) bool { return sh.first >= at.Shard })
	if i < 0 {
		at.Shard = Partitions
		return nil
	}
	if address := ID(shards[i].client.Options().Addr); address != at.Address {
		at.Address, at.Cursor = address, 0
	}
	middle := string(ns) + ":" + kind + ":"
	keys, cursor, err := shards[i].client.Scan(ctx, at.Cursor, "tenure:v1:{*}:"+middle+globEscaper.Replace(prefix)+"*", scanCount).Result()
	if err != nil {
		return err
	}
	for _, key := range keys {
		// The pattern's first star can reach into a name in another namespace, so the key is read properly.
		_, rest, _ := strings.Cut(key, "}:")
		if name, ok := strings.CutPrefix(rest, middle); ok && strings.HasPrefix(name, prefix) {
			at.Found = append(at.Found, name)
		}
	}
	at.Shard, at.Cursor = shards[i].first, cursor
	if cursor == 0 {
		at.Shard = Partitions
		if i+1 < len(shards) {
			at.Shard = shards[i+1].first
		}
	}
	return nil
}
