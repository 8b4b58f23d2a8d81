package counters

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

func TestLostReplyHasOneEffectAndTheFirstAnswer(t *testing.T) {
	t.Parallel()
	single := suite.StartSingle(t, rig.RedisOptions{})
	single.OnEachHop(t, func(t *testing.T, hop suite.Hop) {
		c, id := counters(single.A), suite.RequestID()
		const big = int64(1<<53 + 1)
		assert.Equal(t, big, must(suite.LoseReply(t, hop, c.AddCounter, &addition{Name: "a", Delta: big, RequestId: id}))(t).Value)
		assert.Equal(t, big, must(suite.LoseReply(t, hop, c.ResetCounter, &pb.ResetCounterRequest{Name: "a", RequestId: id}))(t).Value)

		must(suite.LoseReply(t, hop, c.AddShardedCounter, &pb.AddShardedCounterRequest{Name: "a", Delta: big, RequestId: id}))(t)
		assert.Equal(t, big, must(suite.LoseReply(t, hop, c.ResetShardedCounter, &pb.ResetShardedCounterRequest{Name: "a", RequestId: id}))(t).Value)

		must(counters(single.B).AddCounterMember(single.Ctx, &like{Name: "a", Member: "bob"}))(t)
		assert.True(t, must(suite.LoseReply(t, hop, c.AddCounterMember, &like{Name: "a", Member: "ada", RequestId: id}))(t).Added)
		assert.True(t, must(suite.LoseReply(t, hop, c.RemoveCounterMember, &unlike{Name: "a", Member: "ada", RequestId: id}))(t).Removed)
		assert.EqualValues(t, 1, must(suite.LoseReply(t, hop, c.ResetCounterMembers, &pb.ResetCounterMembersRequest{Name: "a", RequestId: id}))(t).Count)

		eachAlgorithm(t, single.Env, 3, func(t *testing.T, a allowance) {
			r := a.request(1)
			r.RequestId = id
			allowed(t, must(suite.LoseReply(t, hop, limits(single.A).UseRateLimit, r))(t).Decision, 2)
			allowed(t, a.peek(1), 2)
			must(suite.LoseReply(t, hop, limits(single.A).ResetRateLimit, a.resetting(id)))(t)
		})
		assert.Empty(t, single.Keys("receipt"), "everything was reset")
	})
}

// snapshot gives each key's value and expiry.
func snapshot(single *suite.Single, without ...string) map[string]string {
	state := map[string]string{}
	for _, key := range single.Keys(without...) {
		state[key] = fmt.Sprint(single.Redis.Client.Dump(single.Ctx, key).Val(), single.Redis.Client.PExpireTime(single.Ctx, key).Val())
	}
	return state
}

func TestRefusalsChangeNothingAndIdleNamesLeaveNoKeys(t *testing.T) {
	t.Parallel()
	single := suite.StartSingle(t, rig.RedisOptions{}, "--replay-window=1h")
	eachAlgorithm(t, single.Env, 2, func(t *testing.T, a allowance) {
		a.use(1)
		before := snapshot(single)
		refused(t, a.use(2), 1)
		allowed(t, a.peek(1), 1)
		assert.Equal(t, before, snapshot(single), "not even a receipt")
		a.reset(nil)
		a.period = brief
		a.use(1)
		rig.Eventually(t, "the allowance's key to expire", func() bool { return len(single.Keys("receipt")) == 0 })
	})

	must(counters(single.A).AddCounterMember(single.Ctx, &like{Name: "post", Member: "ada"}))(t)
	must(counters(single.A).RemoveCounterMember(single.Ctx, &unlike{Name: "post", Member: "ada"}))(t)
	add(t, single.Env, &addition{Name: "stock", Delta: 1, Ttl: dur(day)})
	before := snapshot(single, "receipt")
	require.Len(t, before, 1)
	for _, name := range []string{"stock", "unknown"} {
		assert.True(t, add(t, single.Env, &addition{Name: name, Delta: -2, Min: bound(0), Ttl: dur(2 * day)}).refused)
	}
	assert.Equal(t, before, snapshot(single, "receipt"))

	partitions := map[string]bool{}
	for range 40 {
		must(counters(single.A).AddShardedCounter(single.Ctx, &pb.AddShardedCounterRequest{Name: "hits", Delta: 1}))(t)
	}
	for _, key := range single.Keys("receipt", "counter") {
		partitions[strings.Split(key, ":")[2]] = true
	}
	assert.Greater(t, len(partitions), 4, "a sharded counter's adds are spread")
}

func TestFullMemoryRefusesOnlyAddsAndAllowedCalls(t *testing.T) {
	t.Parallel()
	suite.OnEachBuild(t, func(t *testing.T, single *suite.Single) {
		c, ctx, hit := counters(single.A), single.Ctx, &pb.AddShardedCounterRequest{Name: "a", Delta: 3}
		add(t, single.Env, &addition{Name: "a", Delta: 5})
		must(c.AddShardedCounter(ctx, hit))(t)
		must(c.AddCounterMember(ctx, &like{Name: "a", Member: "ada"}))(t)
		must(c.AddCounterMember(ctx, &like{Name: "a", Member: "bob"}))(t)
		eachAlgorithm(t, single.Env, 2, func(_ *testing.T, a allowance) { a.use(1) })
		single.FillMemory()

		before := snapshot(single, "receipt")
		errs := []error{
			suite.ErrorOf(c.AddCounter(ctx, &addition{Name: "a", Delta: 1})),
			suite.ErrorOf(c.AddCounter(ctx, &addition{Name: "b", Delta: 9, Max: bound(1), Clamp: true})),
			suite.ErrorOf(c.AddShardedCounter(ctx, hit)),
			suite.ErrorOf(c.AddCounterMember(ctx, &like{Name: "a", Member: "eve"})),
		}
		for _, algorithm := range algorithms {
			errs = append(errs, suite.ErrorOf(limits(single.A).UseRateLimit(ctx, daily(t, single.Env, algorithm, 2).request(1))))
		}
		for _, err := range errs {
			suite.RequireReason(t, err, codes.ResourceExhausted, pb.ErrorReason_ERROR_REASON_STORE_FULL)
		}
		assert.Equal(t, before, snapshot(single, "receipt"))

		eachAlgorithm(t, single.Env, 2, func(t *testing.T, a allowance) {
			refused(t, a.use(2), 1)
			a.reset(nil)
			a.reset(nil)
		})
		assert.EqualValues(t, 5, get(t, single.Env, "a"))
		assert.EqualValues(t, 5, must(c.ResetCounter(ctx, &pb.ResetCounterRequest{Name: "a"}))(t).Value)
		assert.EqualValues(t, 3, must(c.ResetShardedCounter(ctx, &pb.ResetShardedCounterRequest{Name: "a"}))(t).Value)
		assert.True(t, must(c.RemoveCounterMember(ctx, &unlike{Name: "a", Member: "ada"}))(t).Removed)
		assert.EqualValues(t, 1, must(c.ResetCounterMembers(ctx, &pb.ResetCounterMembersRequest{Name: "a"}))(t).Count)
		assert.Empty(t, single.Keys("receipt"))
	})
}

func TestFullMemoryStillRepeatsAnAllowedCall(t *testing.T) {
	t.Parallel()
	suite.OnEachBuild(t, func(t *testing.T, single *suite.Single) {
		request := &use{Name: "ada", Limit: 2, Period: dur(day), RequestId: suite.RequestID()}
		first := must(limits(single.A).UseRateLimit(single.Ctx, request))(t)
		single.FillMemory()
		assert.Equal(t, first.String(), must(limits(single.A).UseRateLimit(single.Ctx, request))(t).String())
	})
}

func TestAThousandCountersAreReadOnAServerWithRoomForTwoCalls(t *testing.T) {
	t.Parallel()
	server := suite.StartServer(t, "--redis", rig.StartRedis(t, rig.RedisOptions{}).URL(), "--max-in-flight", "2")
	counters := pb.NewCounterServiceClient(suite.Dial(t, server.Addr, "").Conn)
	_, err := counters.AddCounter(t.Context(), &pb.AddCounterRequest{Name: "a", Delta: 7})
	require.NoError(t, err)
	reply, err := counters.GetCounters(t.Context(), &pb.GetCountersRequest{Names: slices.Repeat([]string{"a"}, 1000)})
	require.NoError(t, err)
	require.Equal(t, slices.Repeat([]int64{7}, 1000), reply.GetValues())
}
