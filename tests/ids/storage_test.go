package ids

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bsm/redislock"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tenure-dev/tenure/internal/store"
	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

func key(single *suite.Single, kind, rest string) string {
	return store.Namespace(single.Namespace).Locate(name).Key(store.NewTransientKind(kind), rest)
}

func TestLostReplyHasOneEffectAndTheFirstAnswer(t *testing.T) {
	t.Parallel()
	single := suite.StartSingle(t, rig.RedisOptions{})
	single.OnEachHop(t, func(t *testing.T, hop suite.Hop) {
		a, b := callers(t, single.Env)
		id, pool := suite.RequestID(), key(single, "id-pool", "8:"+name)

		before := b.reserve(&block{Name: name})[1]
		ids, err := suite.LoseReply(t, hop, a.ReserveIds, &block{Name: name, Count: 10, RequestId: id})
		require.NoError(t, err)
		assert.Equal(t, before+1, ids.First)
		assert.Equal(t, before+11, b.reserve(&block{Name: name})[0])

		b.take(&take{Name: name})
		stock := single.Redis.Client.LRange(single.Ctx, pool, 0, 3).Val()
		taken, err := suite.LoseReply(t, hop, a.TakeShortCodes, &take{Name: name, Count: 3, RequestId: id})
		require.NoError(t, err)
		assert.Equal(t, stock, append(taken.Codes, b.take(&take{Name: name})...))

		b.beat("ada", time.Hour)
		gone, err := suite.LoseReply(t, hop, a.EndPresence, &departure{Name: name, Member: "ada", RequestId: id})
		require.NoError(t, err)
		assert.True(t, gone.Left)
	})

	_, b := callers(t, single.Env)
	sdk := single.SDK(t, single.ToServer.Addr)
	for member, proxy := range map[string]*rig.Proxy{"first hop": single.ToServer, "second hop": single.ToRedis} {
		trap := proxy.DropReply(member)
		require.NoError(t, sdk.SendHeartbeat(single.Ctx, name, member, time.Hour))
		trap.Wait()
	}
	assert.Equal(t, []string{"first hop", "second hop"}, b.list(""))
}

func TestRefillWaitsForTheLockAndOutlivesItsHolder(t *testing.T) {
	t.Parallel()
	single := suite.StartSingle(t, rig.RedisOptions{})
	a, _ := callers(t, single.Env)
	lock, err := redislock.Obtain(single.Ctx, single.Redis.Client, key(single, "id-refill", "8:"+name), time.Hour, nil)
	require.NoError(t, err)

	ctx, cancel := context.WithTimeout(single.Ctx, 500*time.Millisecond)
	defer cancel()
	_, err = a.TakeShortCodes(ctx, &take{Name: name})
	assert.Equal(t, codes.DeadlineExceeded, status.Code(err), "%v", err)
	assert.Empty(t, single.Keys("id-refill"))

	require.NoError(t, lock.Refresh(single.Ctx, brief, nil))
	assert.Len(t, a.take(&take{Name: name}), 1)
	assert.Len(t, single.Keys("receipt"), 2, "the pool and its record, and no lock")
}

func TestCodesAreUniqueWhenTheLockLapsesInARefill(t *testing.T) {
	t.Parallel()
	single := suite.StartSingle(t, rig.RedisOptions{})
	a, b := callers(t, single.Env)
	// This loads the scripts, so that the reply that is held back is the lock's grant.
	b.take(&take{Name: "other"})
	trap := single.ToRedis.HoldReply(":id-refill:")
	late := make(chan []string, 1)
	go func() {
		resp, err := a.TakeShortCodes(single.Ctx, &take{Name: name, Count: 500, Length: 2})
		assert.NoError(t, err)
		late <- resp.GetCodes()
	}()
	trap.Wait()

	// A believes that it holds the lock, while B refills and issues codes.
	require.NoError(t, single.Redis.Client.Del(single.Ctx, key(single, "id-refill", "2:"+name)).Err())
	all := b.take(&take{Name: name, Count: 500, Length: 2})
	trap.Release()
	all = append(all, <-late...)
	for len(all) < twoLetterCodes {
		all = append(all, b.take(&take{Name: name, Count: 500, Length: 2})...)
	}
	assert.Equal(t, twoLetterCodes, distinct(all))
	requireExhausted(t, suite.ErrorOf(b.TakeShortCodes(single.Ctx, &take{Name: name, Length: 2})))
}

func TestLowPoolIsRefilledAheadAndItsDepthIsAMetric(t *testing.T) {
	t.Parallel()
	single := suite.StartSingle(t, rig.RedisOptions{})
	a, _ := callers(t, single.Env)
	a.take(&take{Name: name, Count: 400, Length: 20})
	a.take(&take{Name: name, Count: 400, Length: 20})
	rig.Eventually(t, "a refill with no take waiting", func() bool {
		return single.Redis.Client.LLen(single.Ctx, key(single, "id-pool", "20:"+name)).Val() == 1200
	})

	response, err := http.Get("http://" + single.ServerA.AdminAddr + "/metrics")
	require.NoError(t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	assert.Subset(t, strings.Split(string(page), "\n"), []string{
		`tenure_short_code_pool_depth_bucket{le="0"} 1`, "tenure_short_code_pool_depth_sum 600", "tenure_short_code_pool_depth_count 2",
	})
}

func TestDurableRedisRepeatsNothingAfterACrash(t *testing.T) {
	t.Parallel()
	single := suite.StartSingle(t, rig.RedisOptions{})
	sdk := single.SDK(t, single.Addrs[1])
	_, b := callers(t, single.Env)
	b.reserve(&block{Name: name, Count: 10})
	all := b.take(&take{Name: name, Count: 500, Length: 2})
	single.Redis.Restart()
	rig.Eventually(t, "Redis to be reached again", func() bool { return suite.ErrorOf(sdk.GetPresenceCount(single.Ctx, name)) == nil })

	assert.Equal(t, [2]int64{11, 11}, b.reserve(&block{Name: name}))
	for len(all) < twoLetterCodes {
		more, err := sdk.TakeShortCodes(single.Ctx, name, twoLetters)
		require.NoError(t, err)
		all = append(all, more...)
	}
	assert.Equal(t, twoLetterCodes, distinct(all))
}

func TestFullMemoryRefusesOnlyWhatIsNew(t *testing.T) {
	t.Parallel()
	suite.OnEachBuild(t, func(t *testing.T, single *suite.Single) {
		a, _ := callers(t, single.Env)
		a.reserve(&block{Name: name})
		a.take(&take{Name: name})
		a.beat("ada", time.Minute)
		a.beat("bob", time.Hour)
		single.FillMemory()

		for _, err := range []error{
			suite.ErrorOf(a.ReserveIds(a.ctx, &block{Name: name})),
			suite.ErrorOf(a.TakeShortCodes(a.ctx, &take{Name: name})),
			suite.ErrorOf(a.TakeShortCodes(a.ctx, &take{Name: "other"})),
			suite.ErrorOf(a.SendHeartbeat(a.ctx, &heartbeat{Name: name, Member: "eve"})),
		} {
			suite.RequireReason(t, err, codes.ResourceExhausted, pb.ErrorReason_ERROR_REASON_STORE_FULL)
		}
		assert.Equal(t, "1", single.Redis.Client.Get(a.ctx, key(single, "id-sequence", name)).Val())
		assert.EqualValues(t, 999, single.Redis.Client.LLen(a.ctx, key(single, "id-pool", "8:"+name)).Val())

		a.beat("ada", time.Hour)
		assert.Greater(t, a.get("ada").Remaining.AsDuration(), time.Minute)
		assert.True(t, a.leave("bob", nil))
		assert.Equal(t, []string{"ada"}, a.list(""))
	})
}

func TestEmptyGroupLeavesNoKeys(t *testing.T) {
	t.Parallel()
	single := suite.StartSingle(t, rig.RedisOptions{})
	a, _ := callers(t, single.Env)
	a.beat("ada", time.Hour)
	a.leave("ada", nil)
	assert.Empty(t, single.Keys("receipt"))

	a.beat("ada", time.Hour)
	a.beat("bob", brief)
	a.leave("ada", nil)
	rig.Eventually(t, "the group to expire", func() bool { return len(single.Keys("receipt")) == 0 })
}

// plant adds members to the group directly, since as many heartbeats would take too long.
func plant(t *testing.T, single *suite.Single, prefix string, n int, expires time.Time) {
	for kind, shape := range map[string]redis.Z{
		"presence": {Score: float64(expires.UnixMilli()), Member: prefix}, "presence-names": {Member: ":" + prefix},
	} {
		members := make([]redis.Z, n)
		for i := range members {
			members[i] = redis.Z{Score: shape.Score, Member: fmt.Sprint(shape.Member, i)}
		}
		for chunk := range slices.Chunk(members, 10_000) {
			require.NoError(t, single.Redis.Client.ZAdd(single.Ctx, key(single, kind, name), chunk...).Err())
		}
	}
}

func TestLargeGroup(t *testing.T) {
	t.Parallel()
	single := suite.StartSingle(t, rig.RedisOptions{})
	a, _ := callers(t, single.Env)
	a.beat("zoe", time.Hour)
	plant(t, single, "expired ", 2500, time.Now().Add(-time.Hour))

	page, token := a.page(&listing{})
	assert.Equal(t, []string{"zoe"}, page)
	assert.Empty(t, token)
	for _, kind := range []string{"presence", "presence-names"} {
		assert.EqualValues(t, 1, single.Redis.Client.ZCard(single.Ctx, key(single, kind, name)).Val())
	}

	plant(t, single, "online ", 99_998, time.Now().Add(time.Hour))
	a.beat("last", time.Hour)
	_, err := a.SendHeartbeat(single.Ctx, &heartbeat{Name: name, Member: "late"})
	suite.RequireReason(t, err, codes.ResourceExhausted, pb.ErrorReason_ERROR_REASON_LIMIT_REACHED)
	a.beat("zoe", time.Hour)
	a.leave("last", nil)
	a.beat("late", time.Hour)
	assert.Equal(t, 100_000, a.count())
}
