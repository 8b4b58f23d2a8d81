package store_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/internal/validate"
	"github.com/tenure-dev/tenure/tests/storetest"
)

func readName(_ context.Context, name string) (string, int, error) { return name, 1, nil }

func create(t *testing.T, s *store.Store, names ...string) {
	t.Helper()
	var calls errgroup.Group
	calls.SetLimit(100)
	for _, name := range names {
		calls.Go(func() error {
			_, err := s.Run(t.Context(), on(countScript, name))
			return err
		})
	}
	require.NoError(t, calls.Wait())
}

func numbered(prefix string, count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprintf("%s%04d", prefix, i))
	}
	return names
}

// listAll returns the distinct names from this page to the last, sorted.
func listAll(t *testing.T, s *store.Store, page store.Page) (all []string) {
	t.Helper()
	for {
		names, token, err := store.List(t.Context(), s, space, thing, page, readName)
		require.NoError(t, err)
		require.LessOrEqual(t, len(names), page.Size)
		require.Less(t, len(token), 4<<20-store.MaxPageBytes, "a page and its token must fit a gRPC message")
		if all, page.Token = append(all, names...), token; token == "" {
			slices.Sort(all)
			return slices.Compact(all)
		}
	}
}

func TestListingTakesAPrefixLiterally(t *testing.T) {
	onEveryStore(t, func(t *testing.T, s *store.Store) {
		names := []string{`*1`, `?1`, `[a]1`, `\1`, `a1`, "é\n1", `{1}:1`, `^1`}
		create(t, s, names...)
		// Another namespace's record, whose name ends like one of this namespace's keys.
		stranger := store.Namespace("other").Locate("x")
		run(t, s, store.Call{Script: countScript, Partition: stranger.Partition, Keys: []string{stranger.Key(thing, "}:test:thing:a2")}})

		require.ElementsMatch(t, names, listAll(t, s, store.Page{Size: 3}))
		for _, name := range names {
			require.Equal(t, []string{name}, listAll(t, s, store.Page{Size: 3, Prefix: strings.TrimSuffix(name, "1")}))
		}
	})
}

func TestListingOfLongNamesIsCompleteAndItsTokensFit(t *testing.T) {
	onEveryStore(t, func(t *testing.T, s *store.Store) {
		names := numbered(strings.Repeat("\x01", validate.MaxName-4), 3000)
		create(t, s, names...)
		require.True(t, slices.Equal(names, listAll(t, s, store.Page{Size: 400})))
	})
}

func TestPageEndsAtItsSizeInBytesAndSkipsWhatIsGone(t *testing.T) {
	t.Parallel()
	s := storetest.Open(t, "")
	create(t, s, "a", "b", "c", "d")
	read := func(_ context.Context, name string) (string, int, error) {
		return name, map[string]int{"a": 2 * store.MaxPageBytes, "c": 1, "d": 1}[name], nil
	}
	first, token, err := store.List(t.Context(), s, space, thing, store.Page{}, read)
	require.NoError(t, err)
	require.Equal(t, []string{"a"}, first)
	second, token, err := store.List(t.Context(), s, space, thing, store.Page{Token: token}, read)
	require.NoError(t, err)
	require.Equal(t, []string{"c", "d"}, second)
	require.Empty(t, token)
}

func TestListingRefusesAStrangeToken(t *testing.T) {
	t.Parallel()
	s := storetest.Open(t, "")
	create(t, s, "a1", "a2")
	_, token, err := store.List(t.Context(), s, space, thing, store.Page{Prefix: "a", Size: 1}, readName)
	require.NoError(t, err)
	swollen := base64.RawURLEncoding.EncodeToString([]byte(`{"d":[` + strings.Repeat(`"",`, 100_000) + `""]}`))
	for _, page := range []store.Page{{Token: "!"}, {Token: "AAAA"}, {Token: token, Prefix: "b"}, {Token: swollen}} {
		_, _, err := store.List(t.Context(), s, space, thing, page, readName)
		require.ErrorIs(t, err, store.ErrBadPageToken)
	}
}

func TestDamagedRecordFailsOnlyItsListing(t *testing.T) {
	t.Parallel()
	s := storetest.Open(t, "")
	create(t, s, "a")
	_, _, err := store.List(t.Context(), s, space, thing, store.Page{}, func(context.Context, string) (int64, int, error) {
		return store.Number("damaged"), 1, nil
	})
	require.ErrorContains(t, err, "a stored number is damaged")
}

func TestListingOfLargeRecordsReadsLittleMoreThanAPage(t *testing.T) {
	t.Parallel()
	s := storetest.Open(t, "")
	create(t, s, numbered("a", 100)...)
	var reads atomic.Int64
	page, _, err := store.List(t.Context(), s, space, thing, store.Page{}, func(_ context.Context, name string) (string, int, error) {
		reads.Add(1)
		return name, store.MaxPageBytes / 8, nil
	})
	require.NoError(t, err)
	require.Len(t, page, 8)
	require.EqualValues(t, 9, reads.Load())
}
