package cache

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/storetest"
)

func TestAFillThatDoesNotFitReleasesItsClaimAndItsWaiters(t *testing.T) {
	const waiting = 100
	e := newEntry(t)
	request := FetchRequest{Name: "e", ClaimTTL: new(time.Hour), Wait: new(time.Hour)}
	_, claim, err := e.Fetch(t.Context(), ns, request)
	require.NoError(t, err)
	looks := func() int { return storetest.Calls(t, e.node, "getrange") }
	before, began := looks(), time.Now()
	var waiters errgroup.Group
	errs := make([]error, waiting)
	for i := range errs {
		waiters.Go(func() error {
			_, _, errs[i] = e.Fetch(t.Context(), ns, request)
			return nil
		})
	}
	// Each looks twice before it sleeps. After that, one polls for all.
	rig.Eventually(t, "a poll", func() bool { return looks() > before+2*waiting && time.Since(began) > 2*store.Recheck })
	polls := looks() - before - 2*waiting
	require.LessOrEqual(t, polls, 5+int(time.Since(began)/store.Recheck))

	storetest.FillTo(t, e.node, 85)
	require.ErrorIs(t, e.Fill(t.Context(), ns, "e", claim, content("value")), store.ErrFull)
	require.NoError(t, waiters.Wait())
	for _, err := range errs {
		require.ErrorIs(t, err, store.ErrFull)
	}
	require.Zero(t, e.node.Client.Exists(t.Context(), entryKey).Val())
}

func TestALargeStaleValueIsReadOnlyWithMemorySetAsideAndClaimedOnce(t *testing.T) {
	e := newEntry(t)
	e.set(content(strings.Repeat("v", maxValue)))
	e.expire(freshUntilAt)
	_, _, err := e.Fetch(storetest.WithMemory(t, maxValue/2), ns, FetchRequest{Name: "e"})
	require.ErrorIs(t, err, store.ErrNoMemory)
	entry, claim, err := e.Fetch(t.Context(), ns, FetchRequest{Name: "e"})
	require.NoError(t, err)
	require.Equal(t, maxValue, len(entry.Value))
	require.NotEmpty(t, claim)
}
