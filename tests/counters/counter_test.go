package counters

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"github.com/tenure-dev/tenure/client"
	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

type (
	addition = pb.AddCounterRequest
	like     = pb.AddCounterMemberRequest
	unlike   = pb.RemoveCounterMemberRequest
)

func counters(via *suite.Stubs) pb.CounterServiceClient { return pb.NewCounterServiceClient(via.Conn) }

func bound(n int64) *int64 { return &n }

// change is the answer to an add, in a form that can be compared.
type change struct {
	value, applied    int64
	refused, overflow bool
}

// add calls A, and the reads below call B.
func add(t *testing.T, env *suite.Env, r *addition) change {
	t.Helper()
	reply, err := counters(env.A).AddCounter(env.Ctx, r)
	if err != nil {
		requireOverflow(t, err)
	}
	return change{reply.GetValue(), reply.GetApplied(), reply.GetRefused(), err != nil}
}

func requireOverflow(t *testing.T, err error) {
	t.Helper()
	suite.RequireReason(t, err, codes.OutOfRange, pb.ErrorReason_ERROR_REASON_COUNTER_OVERFLOW)
}

func get(t *testing.T, env *suite.Env, name string) int64 {
	t.Helper()
	return must(counters(env.B).GetCounters(env.Ctx, &pb.GetCountersRequest{Names: []string{name}}))(t).Values[0]
}

func getSharded(t *testing.T, env *suite.Env, name string) int64 {
	t.Helper()
	return must(counters(env.B).GetShardedCounter(env.Ctx, &pb.GetShardedCounterRequest{Name: name}))(t).Value
}

func countMembers(t *testing.T, env *suite.Env, name string) int64 {
	t.Helper()
	return must(counters(env.B).GetCounterMemberCount(env.Ctx, &pb.GetCounterMemberCountRequest{Name: name}))(t).Count
}

func stockNeverGoesBelowZero(t *testing.T, env *suite.Env) {
	add(t, env, &addition{Name: "stock", Delta: 100})
	assert.Equal(t, map[string]int{"OK": 33, "refused": 67}, env.Together(100, func(_ int, via *suite.Stubs) error {
		reply, err := counters(via).AddCounter(env.Ctx, &addition{Name: "stock", Delta: -3, Min: bound(0)})
		if reply.GetRefused() {
			return errors.New("refused")
		}
		return err
	}))
	assert.EqualValues(t, 1, get(t, env, "stock"))
}

func boundsRefuseOrClamp(t *testing.T, env *suite.Env) {
	for _, step := range []struct {
		delta int64
		clamp bool
		want  change
	}{
		{-1, false, change{refused: true}},
		{10, false, change{value: 10, applied: 10}},
		{1, false, change{value: 10, refused: true}},
		{-3, true, change{value: 7, applied: -3}},
		{5, true, change{value: 10, applied: 3}},
		{math.MaxInt64, false, change{value: 10, refused: true}},
		{math.MinInt64, true, change{value: 0, applied: -10}},
		{-1, true, change{}},
	} {
		assert.Equal(t, step.want, add(t, env, &addition{Name: "a", Delta: step.delta, Min: bound(0), Max: bound(10), Clamp: step.clamp}))
		assert.Equal(t, step.want.value, get(t, env, "a"))
	}
}

func countsAreExactOverAllOfInt64(t *testing.T, env *suite.Env) {
	c := env.SDK(t, env.Addrs[0])
	for _, start := range []int64{1 << 53, math.MaxInt64 - 3, math.MinInt64} {
		name := fmt.Sprint(start)
		add(t, env, &addition{Name: name, Delta: start})
		for i := range int64(3) {
			got := must(c.AddCounter(env.Ctx, name, 1, client.CounterOptions{Max: bound(start + 3)}))(t)
			assert.Equal(t, client.CounterChange{Value: start + i + 1, Applied: 1}, got)
		}
		got, err := c.AddCounter(env.Ctx, name, 1, client.CounterOptions{Max: bound(start + 3)})
		assert.ErrorIs(t, err, client.ErrCounterBound)
		assert.Equal(t, client.CounterChange{Value: start + 3}, got)
		assert.Equal(t, start+3, must(c.ResetCounter(env.Ctx, name))(t))
	}
	for end, beyond := range map[int64]int64{math.MaxInt64: 1, math.MinInt64: -1} {
		name := fmt.Sprint("end", end)
		add(t, env, &addition{Name: name, Delta: end})
		assert.ErrorIs(t, suite.ErrorOf(c.AddCounter(env.Ctx, name, beyond, client.CounterOptions{})), client.ErrCounterOverflow)
		assert.Equal(t, end, get(t, env, name))
	}
}

func ttlIsSetOnlyAtCreation(t *testing.T, env *suite.Env) {
	c := counters(env.A)
	add(t, env, &addition{Name: "lasting", Delta: 1})
	add(t, env, &addition{Name: "lasting", Delta: 1, Ttl: dur(brief)})
	must(c.AddCounterMember(env.Ctx, &like{Name: "lasting", Member: "ada"}))(t)
	must(c.AddCounterMember(env.Ctx, &like{Name: "lasting", Member: "ada", Ttl: dur(brief)}))(t)
	must(c.AddCounterMember(env.Ctx, &like{Name: "lasting", Member: "bob", Ttl: dur(brief)}))(t)

	must(c.AddCounterMember(env.Ctx, &like{Name: "brief", Member: "ada", Ttl: dur(brief)}))(t)
	for _, r := range []*addition{{Name: "added", Delta: 1}, {Name: "clamped", Delta: 9, Max: bound(1), Clamp: true}} {
		r.Ttl = dur(brief)
		add(t, env, r)
		r.Ttl = dur(day)
		rig.Eventually(t, "a counter that is in use to start again", func() bool {
			got := add(t, env, r)
			return got.value == got.applied
		})
	}
	assert.Zero(t, countMembers(t, env, "brief"))
	assert.EqualValues(t, 2, get(t, env, "lasting"))
	assert.EqualValues(t, 2, countMembers(t, env, "lasting"))
}

func getManyKeepsOrder(t *testing.T, env *suite.Env) {
	names, want := make([]string, 100), make([]int64, 100)
	for i := range names {
		names[i] = fmt.Sprint("{a}:é\r\n", i)
		if i%10 == 1 {
			want[i] = add(t, env, &addition{Name: names[i], Delta: int64(-i)}).value
		}
	}
	c := env.SDK(t, env.Addrs[0])
	assert.Equal(t, append(want, -1), must(c.GetCounters(env.Ctx, append(names, names[1])...))(t))
	assert.Empty(t, must(c.GetCounters(env.Ctx))(t))
}

func resetLosesNoAdd(t *testing.T, env *suite.Env) {
	var plain, sharded atomic.Int64
	require.Equal(t, map[string]int{"OK": 105}, env.Together(105, func(i int, via *suite.Stubs) error {
		c := counters(via)
		if i%21 != 10 {
			return errors.Join(
				suite.ErrorOf(c.AddCounter(env.Ctx, &addition{Name: "a", Delta: 1})),
				suite.ErrorOf(c.AddShardedCounter(env.Ctx, &pb.AddShardedCounterRequest{Name: "a", Delta: 2})))
		}
		one, err := c.ResetCounter(env.Ctx, &pb.ResetCounterRequest{Name: "a"})
		all, shardedErr := c.ResetShardedCounter(env.Ctx, &pb.ResetShardedCounterRequest{Name: "a"})
		plain.Add(one.GetValue())
		sharded.Add(all.GetValue())
		return errors.Join(err, shardedErr)
	}))
	assert.EqualValues(t, 100, plain.Load()+get(t, env, "a"))
	assert.EqualValues(t, 200, sharded.Load()+getSharded(t, env, "a"))
}

func shardedCounterSumsItsShards(t *testing.T, env *suite.Env) {
	c := env.SDK(t, env.Addrs[0])
	for range 20 {
		require.NoError(t, c.AddShardedCounter(env.Ctx, "a", 1<<53+1))
	}
	require.NoError(t, c.AddShardedCounter(env.Ctx, "a", -19))
	assert.ErrorIs(t, c.AddShardedCounter(env.Ctx, "a", 1<<60), client.ErrCounterOverflow)
	assert.Zero(t, get(t, env, "a"))
	assert.Equal(t, int64(20<<53+1), must(c.GetShardedCounter(env.Ctx, "a"))(t))
	assert.Equal(t, int64(20<<53+1), must(c.ResetShardedCounter(env.Ctx, "a"))(t))
	assert.Zero(t, getSharded(t, env, "a"))
}

func memberCountsOnce(t *testing.T, env *suite.Env) {
	assert.Equal(t, map[string]int{"OK": 1, "again": 19}, env.Together(20, func(_ int, via *suite.Stubs) error {
		reply, err := counters(via).AddCounterMember(env.Ctx, &like{Name: "post", Member: "ada"})
		if err == nil && !reply.Added && reply.Count == 1 {
			return errors.New("again")
		}
		return err
	}))
	c := env.SDK(t, env.Addrs[0])
	tally := func(count int64, yes bool, err error) string { return fmt.Sprint(count, yes, err) }
	assert.Equal(t, tally(2, true, nil), tally(c.AddCounterMember(env.Ctx, "post", "Ada", client.CounterMemberOptions{})))
	assert.Equal(t, tally(2, true, nil), tally(c.GetCounterMemberCount(env.Ctx, "post", "ada")))
	assert.Equal(t, tally(1, true, nil), tally(c.RemoveCounterMember(env.Ctx, "post", "ada")))
	assert.Equal(t, tally(1, false, nil), tally(c.RemoveCounterMember(env.Ctx, "post", "ada")))
	assert.Equal(t, tally(1, false, nil), tally(c.GetCounterMemberCount(env.Ctx, "post", "ada")))
	assert.EqualValues(t, 1, must(c.ResetCounterMembers(env.Ctx, "post"))(t))
	assert.Equal(t, tally(0, false, nil), tally(c.GetCounterMemberCount(env.Ctx, "post", "Ada")))
}

func repeatedWritesGetTheFirstAnswer(t *testing.T, env *suite.Env) {
	b, id := counters(env.B), suite.RequestID()
	sale := &addition{Name: "stock", Delta: -1, Min: bound(0), RequestId: id}
	require.True(t, add(t, env, sale).refused)
	add(t, env, &addition{Name: "stock", Delta: 5})
	assert.True(t, must(b.AddCounter(env.Ctx, sale))(t).Refused, "a late copy must not sell what its caller was refused")
	assert.EqualValues(t, 5, get(t, env, "stock"))
	sale.Min = nil
	suite.RequireReason(t, suite.ErrorOf(b.AddCounter(env.Ctx, sale)), codes.InvalidArgument, pb.ErrorReason_ERROR_REASON_REQUEST_ID_REUSED)

	liking := &like{Name: "post", Member: "ada", RequestId: id}
	must(counters(env.A).AddCounterMember(env.Ctx, liking))(t)
	must(b.RemoveCounterMember(env.Ctx, &unlike{Name: "post", Member: "ada"}))(t)
	assert.True(t, must(b.AddCounterMember(env.Ctx, liking))(t).Added)
	assert.Zero(t, countMembers(t, env, "post"))

	hit := &pb.AddShardedCounterRequest{Name: "hits", Delta: 1, RequestId: id}
	must(counters(env.A).AddShardedCounter(env.Ctx, hit))(t)
	must(b.AddShardedCounter(env.Ctx, hit))(t)
	assert.EqualValues(t, 1, getSharded(t, env, "hits"))
}

func badCountersAreRefused(t *testing.T, env *suite.Env) {
	c, ctx, long := counters(env.A), env.Ctx, strings.Repeat("x", 513)
	for _, bad := range []struct {
		err          error
		field, limit string
	}{
		{suite.ErrorOf(c.AddCounter(ctx, &addition{Name: long})), "name", "512"},
		{suite.ErrorOf(c.AddCounter(ctx, &addition{Name: "a", Min: bound(2), Max: bound(1)})), "min", "max"},
		{suite.ErrorOf(c.AddCounter(ctx, &addition{Name: "a", Ttl: dur(0)})), "ttl", "100ms"},
		{suite.ErrorOf(c.AddCounter(ctx, &addition{Name: "a", Ttl: dur(366 * day)})), "ttl", "365 days"},
		{suite.ErrorOf(c.AddCounter(ctx, &addition{Name: "a", RequestId: []byte("short")})), "request_id", "16"},
		{suite.ErrorOf(c.GetCounters(ctx, &pb.GetCountersRequest{Names: []string{"a", ""}})), "names", "512"},
		{suite.ErrorOf(c.GetCounters(ctx, &pb.GetCountersRequest{Names: make([]string, 1001)})), "names", "1000"},
		{suite.ErrorOf(c.ResetCounter(ctx, &pb.ResetCounterRequest{})), "name", "512"},
		{suite.ErrorOf(c.AddShardedCounter(ctx, &pb.AddShardedCounterRequest{})), "name", "512"},
		{suite.ErrorOf(c.GetShardedCounter(ctx, &pb.GetShardedCounterRequest{})), "name", "512"},
		{suite.ErrorOf(c.ResetShardedCounter(ctx, &pb.ResetShardedCounterRequest{})), "name", "512"},
		{suite.ErrorOf(c.AddCounterMember(ctx, &like{Name: "a"})), "member", "512"},
		{suite.ErrorOf(c.AddCounterMember(ctx, &like{Name: "a", Member: "a", Ttl: dur(-1)})), "ttl", "100ms"},
		{suite.ErrorOf(c.RemoveCounterMember(ctx, &unlike{Name: "a", Member: long})), "member", "512"},
		{suite.ErrorOf(c.GetCounterMemberCount(ctx, &pb.GetCounterMemberCountRequest{Name: "a", Member: long})), "member", "512"},
		{suite.ErrorOf(c.ResetCounterMembers(ctx, &pb.ResetCounterMembersRequest{})), "name", "512"},
	} {
		suite.RequireInvalid(t, bad.err, bad.field, bad.limit)
	}
}
