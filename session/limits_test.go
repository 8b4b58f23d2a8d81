package session

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/tests/storetest"
)

// crowd gives ada that many sessions, and returns their ids, oldest first. They expire in another order.
func (f fixture) crowd(count int, data []byte) (ids []string) {
	sessions := make([]Issued, count)
	var creations errgroup.Group
	creations.SetLimit(200)
	for i := range sessions {
		creations.Go(func() (err error) {
			sessions[i], err = f.Create(f.t.Context(), ns, Creation{Subject: "ada", Data: data, IdleTTL: new(time.Duration(1+i%7) * time.Hour)})
			return err
		})
	}
	require.NoError(f.t, creations.Wait())
	members := make([]string, count)
	for i, s := range sessions {
		members[i] = fmt.Sprintf("%d%s", s.CreatedAt.UnixMicro(), s.ID)
	}
	slices.Sort(members)
	for _, member := range members {
		ids = append(ids, member[createdLength:])
	}
	return ids
}

func (f fixture) page(token string) (ids []string, next string) {
	sessions, next, err := f.List(f.t.Context(), ns, "ada", 0, token)
	require.NoError(f.t, err)
	for _, s := range sessions {
		ids = append(ids, s.ID)
	}
	return ids, next
}

func (f fixture) records() int {
	return len(f.redis.Client.Keys(f.t.Context(), "*:session:*").Val())
}

func TestTenThousandSessionsAreListedAndEndedInSlices(t *testing.T) {
	f := start(t)
	all := f.crowd(store.MaxIndexed, nil)
	before := storetest.Calls(t, f.redis, "evalsha")
	listed, next := f.page("")
	require.True(t, slices.Equal(all, listed))
	require.Empty(t, next)
	require.Greater(t, storetest.Calls(t, f.redis, "evalsha")-before, store.MaxIndexed/sessionsPerScript)

	newest := f.create(Creation{Subject: "ada", MaxSessions: 3000})
	listed, _ = f.page("")
	require.True(t, slices.Equal(append(all[7001:], newest.ID), listed))
	require.Equal(t, 3000, f.records())

	revoked, err := f.RevokeAll(t.Context(), ns, "ada", newest.ID, nil)
	require.NoError(t, err)
	require.Equal(t, 2999, revoked)
	require.Equal(t, []string{newest.ID}, f.ids("ada"))
	require.Equal(t, 1, f.records())
}

func TestConcurrentCreationsKeepACrowdedSubjectAtItsCap(t *testing.T) {
	f := start(t)
	old := f.crowd(300, nil)
	var creations errgroup.Group
	for range 200 {
		creations.Go(func() error {
			_, err := f.Create(t.Context(), ns, Creation{Subject: "ada", MaxSessions: 300})
			return err
		})
	}
	require.NoError(t, creations.Wait())
	listed, _ := f.page("")
	require.Len(t, listed, 300)
	require.Equal(t, old[200:], listed[:100])
}

func TestARepeatedRevokeAllSparesALaterCrowd(t *testing.T) {
	f, id := start(t), newID()
	for range 2 {
		f.crowd(100, nil)
		revoked, err := f.RevokeAll(t.Context(), ns, "ada", "", id)
		require.NoError(t, err)
		require.Equal(t, 100, revoked)
	}
	listed, _ := f.page("")
	require.Len(t, listed, 100)
}

func TestPagesOfLargeSessionsEndAtTheirSizeInBytes(t *testing.T) {
	f := start(t)
	all := f.crowd(40, make([]byte, maxData))
	first, token := f.page("")
	require.Len(t, first, 31)
	second, token := f.page(token)
	require.Equal(t, all, append(first, second...))
	require.Empty(t, token)
}

func TestALargeSessionIsReadOnlyWithMemorySetAside(t *testing.T) {
	f := start(t)
	s := f.create(Creation{Data: make([]byte, maxData)})
	ctx := storetest.WithMemory(t, maxData/2)
	_, err := f.Get(ctx, ns, s.Token, false)
	require.ErrorIs(t, err, store.ErrNoMemory)
	for _, subject := range []string{"", "ada"} {
		_, err = f.Rotate(ctx, ns, Rotation{Token: s.Token, Subject: subject})
		require.ErrorIs(t, err, store.ErrNoMemory)
	}
	require.Len(t, f.peek(s).Data, maxData)
}
