package uniques

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/internal/validate"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/storetest"
)

func TestTodayFollowsRedisAndNotTheServer(t *testing.T) {
	s := storetest.Open(t, "")
	for _, skew := range []time.Duration{-3 * validate.Day, 3 * validate.Day} {
		m := &Manager{store: s, now: func() time.Time { return time.Now().Add(skew) }}
		before := time.Now().UTC().Format(time.DateOnly)
		day, err := m.Add(t.Context(), "shop", AddRequest{Name: skew.String(), Members: []string{"ada"}})
		require.NoError(t, err)
		require.Contains(t, []string{before, time.Now().UTC().Format(time.DateOnly)}, day)
		count, err := m.Count(t.Context(), "shop", []string{skew.String()}, []string{day})
		require.NoError(t, err)
		require.EqualValues(t, 1, count)
	}
}

const ns = storetest.Namespace

// testCounts has a Redis of its own. Its days are in the past, so that midnight cannot change a test's outcome.
type testCounts struct {
	*Manager
	t    *testing.T
	node *rig.Redis
}

var lastWeek, yesterday = daysFromNow(-7), daysFromNow(-1)

func daysFromNow(days int) string { return time.Now().UTC().AddDate(0, 0, days).Format(time.DateOnly) }

func newCounts(t *testing.T) testCounts {
	t.Parallel()
	s, node := storetest.Start(t)
	return testCounts{New(s), t, node}
}

func (c testCounts) add(name, day string, members ...string) {
	_, err := c.Add(c.t.Context(), ns, AddRequest{Name: name, Day: day, Members: members})
	require.NoError(c.t, err)
}

func (c testCounts) count(names []string, days ...string) int {
	count, err := c.Count(c.t.Context(), ns, names, days)
	require.NoError(c.t, err)
	return int(count)
}

func TestAMemberCountsOnceAcrossNamesAndDays(t *testing.T) {
	c := newCounts(t)
	c.add("home", lastWeek, "ada", "bob", "ada")
	c.add("home", yesterday, "bob", "cy")
	c.add("shop", yesterday, "ada", "di")
	require.Equal(t, 2, c.count([]string{"home"}, lastWeek))
	require.Equal(t, 3, c.count([]string{"home"}, lastWeek, yesterday))
	require.Equal(t, 4, c.count([]string{"home", "shop"}, lastWeek, yesterday))
}

func TestADayAfterTomorrowOrBeyondTheRetentionIsRefused(t *testing.T) {
	c := newCounts(t)
	for day, problem := range map[string]string{daysFromNow(3): "after tomorrow", lastWeek: "within the retention"} {
		_, err := c.Add(t.Context(), ns, AddRequest{Name: "home", Day: day, Members: []string{"ada"}, Retention: new(validate.Day)})
		require.ErrorContains(t, err, problem)
	}
}

func TestADayIsKeptForTheLongestRetentionFromItsEnd(t *testing.T) {
	c := newCounts(t)
	for _, days := range []time.Duration{10, 30, 20} {
		_, err := c.Add(t.Context(), ns, AddRequest{Name: "home", Day: yesterday, Members: []string{"ada"}, Retention: new(days * validate.Day)})
		require.NoError(t, err)
	}
	start, err := time.Parse(time.DateOnly, yesterday)
	require.NoError(t, err)
	expiry := c.node.Client.PExpireTime(t.Context(), key(locate(ns), "home", yesterday)).Val()
	require.Equal(t, start.AddDate(0, 0, 31).UnixMilli(), expiry.Milliseconds())
}

func TestDeleteForgetsOnlyTheGivenDays(t *testing.T) {
	c := newCounts(t)
	c.add("home", lastWeek, "ada")
	c.add("home", yesterday, "bob")
	existed, err := c.Delete(t.Context(), ns, []string{"home", "shop"}, []string{lastWeek}, nil)
	require.NoError(t, err)
	require.EqualValues(t, 1, existed)
	require.Zero(t, c.count([]string{"home"}, lastWeek))
	require.Equal(t, 1, c.count([]string{"home"}, yesterday))
}

func TestAFullRedisRefusesMembersButStillCounts(t *testing.T) {
	c := newCounts(t)
	c.add("home", yesterday, "ada")
	require.NoError(t, c.node.Client.ConfigSet(t.Context(), "maxmemory", "1").Err())
	_, err := c.Add(t.Context(), ns, AddRequest{Name: "home", Members: []string{"bob"}})
	require.ErrorIs(t, err, store.ErrFull)
	require.Equal(t, 1, c.count([]string{"home"}, yesterday))
}
