package store

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

func readName(_ context.Context, name string) (string, int, error) { return name, 1, nil }

func create(t *testing.T, s *Store, names ...string) {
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
func listAll(t *testing.T, s *Store, page Page) (all []string) {
	t.Helper()
	for {
		names, token, err := List(t.Context(), s, space, "thing", page, readName)
		require.NoError(t, err)
		require.LessOrEqual(t, len(names), page.Size)
		require.Less(t, len(token), 4<<20-MaxPageBytes, "a page and its token must fit a gRPC message")
		if all, page.Token = append(all, names...), token; token == "" {
			slices.Sort(all)
			return slices.Compact(all)
		}
	}
}

func TestListingTakesAPrefixLiterally(t *testing.T) {
	onEveryStore(t, func(t *testing.T, s *Store) {
		names := []string{`*1`, `?1`, `[a]1`, `\1`, `a1`, "é\n1", `{1}:1`, `^1`}
		create(t, s, names...)
		// Another namespace's record, whose name ends like one of this namespace's keys.
		stranger := Namespace("other").Locate("x")
		run(t, s, Call{Script: countScript, Partition: stranger.Partition, Keys: []string{stranger.Key("thing", "}:test:thing:a2")}})

		require.ElementsMatch(t, names, listAll(t, s, Page{Size: 3}))
		for _, name := range names {
			require.Equal(t, []string{name}, listAll(t, s, Page{Size: 3, Prefix: strings.TrimSuffix(name, "1")}))
		}
	})
}

func TestListingOfLongNamesIsCompleteAndItsTokensFit(t *testing.T) {
	onEveryStore(t, func(t *testing.T, s *Store) {
		names := numbered(strings.Repeat("\x01", MaxName-4), 3000)
		create(t, s, names...)
		require.True(t, slices.Equal(names, listAll(t, s, Page{Size: 400})))
	})
}

func TestPageEndsAtItsSizeInBytesAndSkipsWhatIsGone(t *testing.T) {
	t.Parallel()
	s := open(t, Config{})
	create(t, s, "a", "b", "c", "d")
	read := func(_ context.Context, name string) (string, int, error) {
		return name, map[string]int{"a": 2 * MaxPageBytes, "c": 1, "d": 1}[name], nil
	}
	first, token, err := List(t.Context(), s, space, "thing", Page{}, read)
	require.NoError(t, err)
	require.Equal(t, []string{"a"}, first)
	second, token, err := List(t.Context(), s, space, "thing", Page{Token: token}, read)
	require.NoError(t, err)
	require.Equal(t, []string{"c", "d"}, second)
	require.Empty(t, token)
}

func TestListingRefusesAStrangeToken(t *testing.T) {
	t.Parallel()
	s := open(t, Config{})
	create(t, s, "a1", "a2")
	_, token, err := List(t.Context(), s, space, "thing", Page{Prefix: "a", Size: 1}, readName)
	require.NoError(t, err)
	for _, page := range []Page{{Token: "!"}, {Token: "AAAA"}, {Token: token, Prefix: "b"}} {
		_, _, err := List(t.Context(), s, space, "thing", page, readName)
		require.ErrorIs(t, err, ErrBadPageToken)
	}
}

func TestDamagedRecordFailsOnlyItsListing(t *testing.T) {
	t.Parallel()
	s := open(t, Config{})
	create(t, s, "a")
	_, _, err := List(t.Context(), s, space, "thing", Page{}, func(context.Context, string) (int64, int, error) {
		return Number("damaged"), 1, nil
	})
	require.ErrorContains(t, err, "a stored number is damaged")
}
