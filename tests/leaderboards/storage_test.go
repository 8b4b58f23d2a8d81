package leaderboards

import (
	"fmt"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/client"
	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

func startSingle(t *testing.T) *suite.Single {
	t.Parallel()
	return suite.StartSingle(t, rig.RedisOptions{})
}

func TestLostReplyHasOneEffectAndTheFirstAnswer(t *testing.T) {
	single := startSingle(t)
	single.OnEachHop(t, func(t *testing.T, hop suite.Hop) {
		b, stub, id := open(t, single.Env), pb.NewLeaderboardServiceClient(single.A.Conn), suite.RequestID()
		b.update("bob", 1.5, set)
		updated, err := suite.LoseReply(t, hop, stub.UpdateScore, adding(id))
		require.NoError(t, err)
		assert.Equal(t, []any{1.0, int64(2), true}, []any{updated.Standing.Score, updated.Standing.Rank, updated.Changed})
		assert.Equal(t, ranked(map[string]float64{"ada": 1, "bob": 1.5}), b.top(0))

		removed, err := suite.LoseReply(t, hop, stub.RemoveScore, &pb.RemoveScoreRequest{Name: name, Member: "ada", RequestId: id})
		require.NoError(t, err)
		assert.True(t, removed.Removed)
		deleted, err := suite.LoseReply(t, hop, stub.DeleteLeaderboard, &pb.DeleteLeaderboardRequest{Name: name, RequestId: id})
		require.NoError(t, err)
		assert.True(t, deleted.Deleted)
		assert.Empty(t, single.Keys("receipt"))
	})
}

func TestLongListAndItsExpiry(t *testing.T) {
	single := startSingle(t)
	b, scores := open(t, single.Env), map[string]float64{"ada": 0}
	b.update("ada", 0, client.ScoreOptions{TTL: time.Hour})
	key := single.Keys("receipt")[0]
	var members []redis.Z
	for i := range 2500 {
		scores[fmt.Sprint(i)] = float64(i / 3)
		members = append(members, redis.Z{Member: fmt.Sprint(i), Score: float64(-i / 3)})
	}
	require.NoError(t, single.Redis.Client.ZAdd(b.ctx, key, members...).Err())
	assert.Equal(t, ranked(scores), b.top(0))
	assert.Equal(t, ranked(scores)[:1200], b.top(1200))

	b.update("ada", 1, set)
	b.update("bob", 1, client.ScoreOptions{TTL: 5 * time.Hour})
	assert.InDelta(t, 1, single.Redis.Client.PTTL(b.ctx, key).Val().Hours(), 0.1)
}

func TestFullMemoryRefusesOnlyUpdates(t *testing.T) {
	t.Parallel()
	suite.OnEachBuild(t, func(t *testing.T, single *suite.Single) {
		b := open(t, single.Env)
		b.update("ada", 1, set)
		b.update("bob", 2, set)
		single.FillMemory()
		for _, options := range []client.ScoreOptions{set, add, best} {
			_, _, err := b.UpdateScore(b.ctx, name, "ada", 5, options)
			require.ErrorIs(t, err, client.ErrStoreFull)
		}
		require.NoError(t, suite.ErrorOf(b.RemoveScore(b.ctx, name, "bob")))
		assert.Equal(t, ranked(map[string]float64{"ada": 1}), b.top(0))
		require.NoError(t, suite.ErrorOf(b.DeleteLeaderboard(b.ctx, name)))
		assert.Empty(t, single.Keys("receipt"))
	})
}
