package store

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/tenure-dev/tenure/internal/validate"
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
var ErrBadPageToken = validate.Invalid("page_token", "must come from the previous page of the same listing")

// position is where a listing goes on, and is what a page token holds.
type position struct {
	Cursor
	// Found are names that were scanned but not yet shown. As strings, JSON could make them six times as long.
	Found [][]byte `json:"f,omitempty"`
}

const (
	// One page looks at no more than scanSteps × ScanCount keys, however few of them match.
	scanSteps   = 100
	readsAtOnce = 32
)

// List gives a page of the records of one kind, and the token of the next page if there is one. read returns a record
// and roughly its size in bytes, or a size of 0 if it is gone.
func List[T any](ctx context.Context, s *Store, ns Namespace, kind Kind, page Page,
	read func(ctx context.Context, name string) (T, int, error),
) ([]T, string, error) {
	size, at, err := page.check()
	if err != nil {
		return nil, "", err
	}
	filter := Filter{middle: string(ns) + ":" + kind.name + ":", prefix: page.Prefix}
	for step := 0; step < scanSteps && len(at.Found) < size && !at.Ended; step++ {
		names, err := s.backend.Scan(ctx, filter, &at.Cursor)
		if err != nil {
			return nil, "", err
		}
		for _, name := range names {
			at.Found = append(at.Found, []byte(name))
		}
	}
	var records []T
	total := 0
	for names := range slices.Chunk(at.Found[:min(size, len(at.Found))], readsAtOnce) {
		batch, sizes, err := readAll(ctx, names, read)
		if err != nil {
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

// readAll reads records at once, so that they share a pipeline.
func readAll[T any](ctx context.Context, names [][]byte, read func(context.Context, string) (T, int, error)) ([]T, []int, error) {
	records, sizes := make([]T, len(names)), make([]int, len(names))
	var reads errgroup.Group
	for i, name := range names {
		reads.Go(func() (err error) {
			// The server's recovery does not reach this goroutine, and a damaged record must fail only the one call.
			defer func() {
				if cause := recover(); cause != nil {
					err = fmt.Errorf("reading a listed record: %v", cause)
				}
			}()
			records[i], sizes[i], err = read(ctx, string(name))
			return err
		})
	}
	err := reads.Wait()
	return records, sizes, err
}

func (p Page) check() (size int, at position, err error) {
	if err := validate.Text("prefix", p.Prefix); err != nil {
		return 0, at, err
	}
	if size, err = validate.PageSizes.Check("page_size", p.Size); err != nil || p.Token == "" {
		return size, at, err
	}
	data, err := base64.RawURLEncoding.DecodeString(p.Token)
	if err != nil || json.Unmarshal(data, &at) != nil || slices.ContainsFunc(at.Found, func(name []byte) bool {
		return validate.Name("", string(name)) != nil || !strings.HasPrefix(string(name), p.Prefix)
	}) {
		return 0, at, ErrBadPageToken
	}
	return size, at, nil
}

func (at position) token() string {
	if at.Ended && len(at.Found) == 0 {
		return ""
	}
	data, _ := json.Marshal(at) // Numbers and strings always encode.
	return base64.RawURLEncoding.EncodeToString(data)
}
