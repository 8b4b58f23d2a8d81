package events

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

const threeStandardErrors = 3 * 0.0081

// started fixes the days of a run that passes midnight.
var started = time.Now().UTC()

func day(offset int) string { return started.AddDate(0, 0, offset).Format(time.DateOnly) }

func members(from, n int) (list []string) {
	for i := range n {
		list = append(list, fmt.Sprint("user-", from+i))
	}
	return list
}

func (c caller) add(name, day string, members ...string) {
	c.t.Helper()
	require.NoError(c.t, suite.ErrorOf(c.AddUniques(c.ctx, &pb.AddUniquesRequest{Name: name, Day: day, Members: members})))
}

func (c caller) count(names []string, days ...string) int {
	c.t.Helper()
	resp, err := c.GetUniqueCount(c.ctx, &pb.GetUniqueCountRequest{Names: names, Days: days})
	require.NoError(c.t, err)
	return int(resp.Count)
}

func memberCountsOnceAcrossNamesAndDays(t *testing.T, env *suite.Env) {
	a, b := callers(t, env)
	a.add(name, day(0), "ada", "ada")
	b.add(name, day(0), "ada")
	require.Equal(t, 1, b.count([]string{name}, day(0)))

	a.add(name, day(-1), "ada", "bob")
	a.add("{app}", day(1), "bob", "eve")
	both := []string{name, "{app}", "unknown", name}
	require.Equal(t, 2, b.count([]string{name}, day(-1), day(0), day(1)))
	require.Equal(t, 3, b.count(both, day(-1), day(0), day(1)))
	require.Equal(t, 1, b.count(both, day(0)), "a count leaves nothing behind for the next")

	resp, err := a.DeleteUniques(env.Ctx, &pb.DeleteUniquesRequest{Names: both, Days: []string{day(-1), day(1)}})
	require.NoError(t, err)
	require.EqualValues(t, 2, resp.Deleted)
	require.Equal(t, 1, b.count(both, day(-1), day(0), day(1)))
}

func dayEndsWithItsRetention(t *testing.T, env *suite.Env) {
	a, b := callers(t, env)
	ended := started.Truncate(24*time.Hour).AddDate(0, 0, -1)
	a.add("kept", day(-2), "ada")
	// Both adds would have the day end in a moment. One that comes too late for that is refused, and made again.
	var end time.Time
	rig.Eventually(t, "both adds to come in time", func() bool {
		end = time.Now().Add(500 * time.Millisecond)
		add := func(name string) bool {
			return suite.ErrorOf(a.AddUniques(env.Ctx, &pb.AddUniquesRequest{Name: name, Day: day(-2), Members: []string{"bob"}, Retention: durationpb.New(end.Sub(ended))})) == nil
		}
		return add("kept") && add("brief")
	})
	rig.Eventually(t, "the day to expire", func() bool { return b.count([]string{"brief"}, day(-2)) == 0 })
	require.False(t, time.Now().Before(end))
	require.Equal(t, 2, b.count([]string{"kept"}, day(-2)), "an add never shortens the retention")
}

func uniquesWorkAtTheirLimits(t *testing.T, env *suite.Env) {
	a, b := callers(t, env)
	names := members(0, 1000)
	a.add(names[0], day(0), members(0, 1000)...)
	a.add(names[999], day(0), members(500, 1000)...)
	require.InEpsilon(t, 1500, b.count(names, day(0)), threeStandardErrors)
	resp, err := a.DeleteUniques(env.Ctx, &pb.DeleteUniquesRequest{Names: names, Days: []string{day(0)}})
	require.NoError(t, err)
	require.EqualValues(t, 2, resp.Deleted)
}

// Redis's hash has no seed, so the estimate is the same in every run.
func TestMillionMembersAreCountedWithinThreeStandardErrors(t *testing.T) {
	t.Parallel()
	s := suite.StartSingle(t, rig.RedisOptions{})
	_, b := callers(t, s.Env)
	names, days := []string{"web", "app"}, []string{day(0), day(-1), day(-2), day(-3), day(-4)}
	for i := range 1000 {
		b.add(names[i%2], days[i%5], members(i*1000, 1000)...)
		if i%10 == 0 {
			b.add("app", days[1], members(i*1000, 1000)...)
		}
	}
	estimate := b.count(names, days...)
	t.Log("estimate:", estimate)
	require.InEpsilon(t, 1_000_000, estimate, threeStandardErrors)
	require.Len(t, s.Keys(), 10)
	for _, key := range s.Keys() {
		require.LessOrEqual(t, s.Redis.Client.StrLen(s.Ctx, key).Val(), int64(12304))
	}
}
