// Package leaderboards tests LeaderboardService through real server processes.
package leaderboards

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/tenure-dev/tenure/client"
	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

func TestService(t *testing.T) {
	t.Parallel()
	suite.Run(t, agreesWithASortedList, tiesAreInByteOrder, scoresAreExact, overflowChangesNothing, concurrentAddsAllCount,
		onlyTheCreatingCallSetsTheExpiry, lateRepeatChangesNothing, badFieldsAreNamed)
}

const name = "{cup}:*"

var (
	set  = client.ScoreOptions{}
	add  = client.ScoreOptions{Mode: client.ScoreAdd}
	best = client.ScoreOptions{Mode: client.ScoreBest}
)

// board is one test's leaderboard. Its methods require success.
type board struct {
	*client.Client
	t   *testing.T
	ctx context.Context
}

func open(t *testing.T, env *suite.Env) board {
	return board{env.SDK(t, env.Addrs[len(env.Addrs)-1]), t, env.Ctx}
}

func (b board) update(member string, score float64, options client.ScoreOptions) (client.Standing, bool) {
	b.t.Helper()
	standing, changed, err := b.UpdateScore(b.ctx, name, member, score, options)
	require.NoError(b.t, err)
	return standing, changed
}

func (b board) top(n int) (standings []client.Standing) {
	b.t.Helper()
	for standing, err := range b.ListStandings(b.ctx, name, n) {
		require.NoError(b.t, err)
		standings = append(standings, standing)
	}
	return standings
}

func ranked(scores map[string]float64) (all []client.Standing) {
	for member, score := range scores {
		all = append(all, client.Standing{Member: member, Score: score})
	}
	slices.SortFunc(all, func(a, b client.Standing) int {
		return cmp.Or(cmp.Compare(b.Score, a.Score), strings.Compare(a.Member, b.Member))
	})
	for i := range all {
		all[i].Rank = int64(i + 1)
	}
	return all
}

func agreesWithASortedList(t *testing.T, env *suite.Env) {
	b, random, scores := open(t, env), rand.New(rand.NewPCG(1, 2)), map[string]float64{}
	for range 80 {
		member, score := fmt.Sprint("m", random.IntN(12)), float64(random.IntN(9)-4)/2
		before, had := scores[member]
		if random.IntN(6) == 0 {
			removed, err := b.RemoveScore(b.ctx, name, member)
			require.NoError(t, err)
			require.Equal(t, had, removed)
			delete(scores, member)
			_, _, err = b.GetStanding(b.ctx, name, member)
			require.ErrorIs(t, err, client.ErrNotRanked)
			require.ErrorIs(t, suite.ErrorOf(b.GetNeighbours(b.ctx, name, member, 0)), client.ErrNotRanked)
			continue
		}
		options := []client.ScoreOptions{set, add, best}[random.IntN(3)]
		if scores[member] = score; had {
			scores[member] = map[client.ScoreOptions]float64{set: score, add: before + score, best: max(before, score)}[options]
		}
		all := ranked(scores)
		at := slices.IndexFunc(all, func(s client.Standing) bool { return s.Member == member })
		standing, changed := b.update(member, score, options)
		require.Equal(t, all[at], standing)
		require.Equal(t, !had || before != scores[member], changed)

		standing, members, err := b.GetStanding(b.ctx, name, member)
		require.NoError(t, err)
		require.Equal(t, []any{all[at], int64(len(all))}, []any{standing, members})
		distance := random.IntN(3)
		near, err := b.GetNeighbours(b.ctx, name, member, distance)
		require.NoError(t, err)
		distance = cmp.Or(distance, 5)
		require.Equal(t, all[max(at-distance, 0):min(at+distance+1, len(all))], near)
	}
	assert.Equal(t, ranked(scores), b.top(0))
	assert.Equal(t, ranked(scores)[:3], b.top(3))
	for _, want := range []bool{true, false} {
		deleted, err := b.DeleteLeaderboard(b.ctx, name)
		require.NoError(t, err)
		assert.Equal(t, want, deleted)
	}
	assert.Empty(t, b.top(0))
}

func tiesAreInByteOrder(t *testing.T, env *suite.Env) {
	b, stub := open(t, env), pb.NewLeaderboardServiceClient(env.A.Conn)
	for _, member := range []string{"é", "b", "10", "a", "9", "B"} {
		b.update(member, 7, set)
	}
	var pages []string
	for request := (&pb.ListStandingsRequest{Name: name, PageSize: 2}); len(pages) == 0 || request.PageToken != ""; {
		page, err := stub.ListStandings(env.Ctx, request)
		require.NoError(t, err)
		require.Len(t, page.Standings, 2)
		first, second := page.Standings[0], page.Standings[1]
		pages = append(pages, fmt.Sprintf("%d:%s %d:%s of %d", first.Rank, first.Member, second.Rank, second.Member, page.Members))
		request.PageToken = page.NextPageToken
	}
	assert.Equal(t, []string{"1:10 2:9 of 6", "3:B 4:a of 6", "5:b 6:é of 6"}, pages)
}

func scoresAreExact(t *testing.T, env *suite.Env) {
	b, scores := open(t, env), map[string]float64{}
	for i, score := range []float64{0, 0.1, 1.0 / 3, 1e-20, 1<<53 - 1, 1e22, -1e300, math.MaxFloat64, math.SmallestNonzeroFloat64} {
		member := fmt.Sprint(i)
		scores[member] = score
		b.update(member, -math.MaxFloat64, set)
		b.update(member, score, best)
		b.update(member, 0, add)
	}
	assert.Equal(t, ranked(scores), b.top(0))
	standing, _ := b.update("4", 1, add)
	assert.Equal(t, int64(1<<53), int64(standing.Score))
	standing, changed := b.update("0", math.Copysign(0, -1), set)
	assert.False(t, changed || math.Signbit(standing.Score), "zero has no sign")
}

func overflowChangesNothing(t *testing.T, env *suite.Env) {
	b := open(t, env)
	for _, score := range []float64{math.MaxFloat64, -math.MaxFloat64} {
		standing, _ := b.update("ada", score, set)
		_, _, err := b.UpdateScore(b.ctx, name, "ada", score, add)
		require.ErrorIs(t, err, client.ErrScoreOverflow)
		assert.Equal(t, []client.Standing{standing}, b.top(0))
	}
}

func concurrentAddsAllCount(t *testing.T, env *suite.Env) {
	require.Equal(t, map[string]int{"OK": 100}, env.Together(100, func(_ int, via *suite.Stubs) error {
		return suite.ErrorOf(pb.NewLeaderboardServiceClient(via.Conn).UpdateScore(env.Ctx, adding(nil)))
	}))
	assert.Equal(t, ranked(map[string]float64{"ada": 100}), open(t, env).top(0))
}

func adding(requestID []byte) *pb.UpdateScoreRequest {
	return &pb.UpdateScoreRequest{Name: name, Member: "ada", Score: 1, Mode: pb.ScoreMode_SCORE_MODE_ADD, RequestId: requestID}
}

func onlyTheCreatingCallSetsTheExpiry(t *testing.T, env *suite.Env) {
	b, brief := open(t, env), client.ScoreOptions{TTL: 100 * time.Millisecond}
	for _, options := range []client.ScoreOptions{{}, brief} {
		_, _, err := b.UpdateScore(b.ctx, "lasting", "ada", 1, options)
		require.NoError(t, err)
	}
	b.update("ada", 1, brief)
	rig.Eventually(t, "the leaderboard to expire", func() bool { return len(b.top(0)) == 0 })
	_, _, err := b.GetStanding(b.ctx, "lasting", "ada")
	require.NoError(t, err)
}

func lateRepeatChangesNothing(t *testing.T, env *suite.Env) {
	b, stub, id := open(t, env), pb.NewLeaderboardServiceClient(env.A.Conn), suite.RequestID()
	for range 2 {
		updated, err := stub.UpdateScore(env.Ctx, adding(id))
		require.NoError(t, err)
		assert.EqualValues(t, 1, updated.Standing.Score)
		require.NoError(t, suite.ErrorOf(stub.RemoveScore(env.Ctx, &pb.RemoveScoreRequest{Name: name, Member: "ada", RequestId: id})))
		require.NoError(t, suite.ErrorOf(stub.DeleteLeaderboard(env.Ctx, &pb.DeleteLeaderboardRequest{Name: name, RequestId: id})))
		b.update("ada", 10, add)
	}
	assert.Equal(t, ranked(map[string]float64{"ada": 20}), b.top(0))
	other := adding(id)
	other.Score = 2
	suite.RequireReason(t, suite.ErrorOf(stub.UpdateScore(env.Ctx, other)), codes.InvalidArgument, pb.ErrorReason_ERROR_REASON_REQUEST_ID_REUSED)
}

func badFieldsAreNamed(t *testing.T, env *suite.Env) {
	stub, ctx, short := pb.NewLeaderboardServiceClient(env.A.Conn), env.Ctx, []byte("short")
	refused := func(field, limit string, errs ...error) {
		t.Helper()
		for _, err := range errs {
			suite.RequireInvalid(t, err, field, limit)
		}
	}
	updating := func(r *pb.UpdateScoreRequest) error {
		r.Name, r.Member = name, "ada"
		return suite.ErrorOf(stub.UpdateScore(ctx, r))
	}
	listing := func(r *pb.ListStandingsRequest) error { return suite.ErrorOf(stub.ListStandings(ctx, r)) }
	byMember := func(name, member string) []error {
		return []error{
			suite.ErrorOf(stub.UpdateScore(ctx, &pb.UpdateScoreRequest{Name: name, Member: member})),
			suite.ErrorOf(stub.GetStanding(ctx, &pb.GetStandingRequest{Name: name, Member: member})),
			suite.ErrorOf(stub.GetNeighbours(ctx, &pb.GetNeighboursRequest{Name: name, Member: member})),
			suite.ErrorOf(stub.RemoveScore(ctx, &pb.RemoveScoreRequest{Name: name, Member: member})),
		}
	}
	for _, bad := range []string{"", strings.Repeat("x", 513)} {
		refused("name", "512", append(byMember(bad, "ada"), listing(&pb.ListStandingsRequest{Name: bad}),
			suite.ErrorOf(stub.DeleteLeaderboard(ctx, &pb.DeleteLeaderboardRequest{Name: bad})))...)
		refused("member", "512", byMember(name, bad)...)
	}
	for _, bad := range []float64{math.NaN(), math.Inf(1), math.Inf(-1)} {
		for mode := range pb.ScoreMode_name {
			refused("score", "finite", updating(&pb.UpdateScoreRequest{Score: bad, Mode: pb.ScoreMode(mode)}))
		}
	}
	refused("mode", "set, add or best", updating(&pb.UpdateScoreRequest{Mode: 4}))
	for _, bad := range []time.Duration{0, 99 * time.Millisecond, 366 * 24 * time.Hour} {
		refused("ttl", "100ms to 365 days", updating(&pb.UpdateScoreRequest{Ttl: durationpb.New(bad)}))
	}
	refused("request_id", "16 to 128", updating(&pb.UpdateScoreRequest{RequestId: short}),
		suite.ErrorOf(stub.RemoveScore(ctx, &pb.RemoveScoreRequest{Name: name, Member: "ada", RequestId: short})),
		suite.ErrorOf(stub.DeleteLeaderboard(ctx, &pb.DeleteLeaderboardRequest{Name: name, RequestId: short})))
	for _, bad := range []int32{-1, 1001} {
		refused("distance", "1 to 100", suite.ErrorOf(stub.GetNeighbours(ctx, &pb.GetNeighboursRequest{Name: name, Member: "ada", Distance: bad})))
		refused("page_size", "1 to 1000", listing(&pb.ListStandingsRequest{Name: name, PageSize: bad}))
	}
	for _, bad := range []string{"!", "-1", "99999999999999999999"} {
		refused("page_token", "previous page", listing(&pb.ListStandingsRequest{Name: name, PageToken: bad}))
	}
	b := open(t, env)
	var errs []error
	for _, err := range b.ListStandings(ctx, name, -1) {
		errs = append(errs, err)
	}
	require.Len(t, errs, 1)
	require.ErrorIs(t, errs[0], client.ErrInvalidArgument)
	assert.Empty(t, b.top(0))
}
