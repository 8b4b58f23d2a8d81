package ids

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/suite"
)

func blocksFollowEachOther(t *testing.T, env *suite.Env) {
	a, b := callers(t, env)
	assert.Equal(t, [2]int64{1, 1}, a.reserve(&block{Name: name}))
	assert.Equal(t, [2]int64{2, 9}, b.reserve(&block{Name: name, Count: 8}))
	assert.Equal(t, [2]int64{100, 100}, a.reserve(&block{Name: name, AtLeast: 100}))
	assert.Equal(t, [2]int64{101, 1_000_100}, b.reserve(&block{Name: name, Count: 1_000_000, AtLeast: 99}))
	assert.Equal(t, [2]int64{1, 1}, a.reserve(&block{Name: "other"}))
}

func concurrentBlocksLeaveNoGapOrOverlap(t *testing.T, env *suite.Env) {
	blocks := make([]*pb.ReserveIdsResponse, 100)
	require.Equal(t, map[string]int{"OK": 100}, env.Together(100, func(i int, via *suite.Stubs) (err error) {
		blocks[i], err = pb.NewIdServiceClient(via.Conn).ReserveIds(env.Ctx, &block{Name: name, Count: int32(i + 1)})
		return err
	}))
	slices.SortFunc(blocks, func(a, b *pb.ReserveIdsResponse) int { return cmp.Compare(a.First, b.First) })
	var last int64
	for _, b := range blocks {
		require.Equal(t, last+1, b.First)
		last = b.Last
	}
	assert.EqualValues(t, 5050, last)
}

func sequenceIsExactUpToTheInt64Maximum(t *testing.T, env *suite.Env) {
	a, b := callers(t, env)
	const top = math.MaxInt64
	for i := range int64(3) {
		assert.Equal(t, [2]int64{1<<53 + i, 1<<53 + i}, a.reserve(&block{Name: name, AtLeast: 1 << 53}))
	}
	requireExhausted(t, suite.ErrorOf(a.ReserveIds(env.Ctx, &block{Name: name, Count: 2, AtLeast: top})))
	assert.Equal(t, [2]int64{top - 3, top - 2}, b.reserve(&block{Name: name, Count: 2, AtLeast: top - 3}))
	requireExhausted(t, suite.ErrorOf(a.ReserveIds(env.Ctx, &block{Name: name, Count: 3})))

	last := &block{Name: name, Count: 2, RequestId: suite.RequestID()}
	assert.Equal(t, [2]int64{top - 1, top}, a.reserve(last))
	assert.Equal(t, [2]int64{top - 1, top}, b.reserve(last))
	requireExhausted(t, suite.ErrorOf(a.ReserveIds(env.Ctx, &block{Name: name})))
}

func codesHaveTheirLengthAndAlphabet(t *testing.T, env *suite.Env) {
	a, b := callers(t, env)
	assert.Regexp(t, "^[0-9A-Za-z]{8}$", strings.Join(a.take(&take{Name: name}), " "))
	long := b.take(&take{Name: name, Count: 500, Length: 32})
	require.Equal(t, 500, distinct(long))
	uses := map[rune]int{}
	for _, code := range long {
		require.Regexp(t, "^[0-9A-Za-z]{32}$", code)
		for _, character := range code {
			uses[character]++
		}
	}
	require.Len(t, uses, 62)
	for character, n := range uses {
		// The standard deviation is 16.
		assert.InDelta(t, 500*32/62, n, 130, "%c", character)
	}
	assert.NotEqual(t, long[:1], a.take(&take{Name: "other", Length: 32}))
}

func poolIssuesHalfItsSpaceAndNoCodeTwice(t *testing.T, env *suite.Env) {
	taken := make([][]string, 25)
	outcomes := env.Together(len(taken), func(i int, via *suite.Stubs) error {
		resp, err := pb.NewIdServiceClient(via.Conn).TakeShortCodes(env.Ctx, &take{Name: name, Count: 100, Length: 2})
		taken[i] = resp.GetCodes()
		return err
	})
	require.Equal(t, map[string]int{"OK": 20, "IDS_EXHAUSTED": 5}, outcomes)
	all := slices.Concat(taken...)
	assert.Equal(t, twoLetterCodes, len(all))
	assert.Equal(t, twoLetterCodes, distinct(all))

	a, _ := callers(t, env)
	_, err := a.TakeShortCodes(env.Ctx, &take{Name: name, Length: 2})
	requireExhausted(t, err)
	assert.ErrorContains(t, err, "2-character codes is nearly exhausted, with 1922 issued; use a greater length")
	assert.Len(t, a.take(&take{Name: name, Length: 3}), 1)
}

func repeatGetsTheFirstAnswer(t *testing.T, env *suite.Env) {
	a, b := callers(t, env)
	id := suite.RequestID()
	ids, some := &block{Name: name, Count: 10, RequestId: id}, &take{Name: name, Count: 3, RequestId: id}
	assert.Equal(t, a.reserve(ids), b.reserve(ids))
	assert.Equal(t, a.take(some), b.take(some))
	a.leave("ada", id)
	for _, err := range []error{
		suite.ErrorOf(b.ReserveIds(env.Ctx, &block{Name: name, Count: 11, RequestId: id})),
		suite.ErrorOf(b.ReserveIds(env.Ctx, &block{Name: name, Count: 10, AtLeast: 50, RequestId: id})),
		suite.ErrorOf(b.TakeShortCodes(env.Ctx, &take{Name: name, Count: 4, RequestId: id})),
		suite.ErrorOf(b.TakeShortCodes(env.Ctx, &take{Name: name, Count: 3, Length: 9, RequestId: id})),
		suite.ErrorOf(b.EndPresence(env.Ctx, &departure{Name: name, Member: "bob", RequestId: id})),
	} {
		suite.RequireReason(t, err, codes.InvalidArgument, pb.ErrorReason_ERROR_REASON_REQUEST_ID_REUSED)
	}
	assert.Equal(t, [2]int64{11, 11}, a.reserve(&block{Name: name}))
}
