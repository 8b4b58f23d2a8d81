package cache

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/tenure-dev/tenure/client"
	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

func entriesAreStoredAndDeleted(t *testing.T, env *suite.Env) {
	a, b := sdks(t, env)
	for name, value := range map[string]string{"empty": "", "{1}:*\n": "\x00\xff\r\n", "largest": strings.Repeat("x", 1<<20)} {
		requireMiss(t, b, name)
		require.NoError(t, a.SetCacheEntry(env.Ctx, name, []byte(value), lasting))
		requireCached(t, b, name, value)
		require.NoError(t, b.DeleteCacheEntry(env.Ctx, name))
		require.NoError(t, b.DeleteCacheEntry(env.Ctx, name))
		requireMiss(t, a, name)
	}
}

func negativeEntries(t *testing.T, env *suite.Env) {
	a, b := sdks(t, env)
	require.NoError(t, a.SetCacheAbsent(env.Ctx, "a", client.CacheOptions{TTL: time.Hour}))
	entry, err := b.GetCacheEntry(env.Ctx, "a", 0)
	require.ErrorIs(t, err, client.ErrCacheAbsent)
	require.LessOrEqual(t, entry.Remaining, 30*time.Second)
	require.ErrorIs(t, suite.ErrorOf(b.Fetch(env.Ctx, "a", lasting, loading("unused"))), client.ErrCacheAbsent)
}

func otherVersionsAreMisses(t *testing.T, env *suite.Env) {
	a, b := sdks(t, env)
	newest := client.CacheOptions{Version: 1<<32 - 1}
	require.NoError(t, a.SetCacheEntry(env.Ctx, "a", []byte("old format"), lasting))
	require.Equal(t, "new format", string(must(b.Fetch(env.Ctx, "a", newest, loading("new format")))))
	require.Equal(t, "new format", string(must(a.GetCacheEntry(env.Ctx, "a", newest.Version)).Value))
	requireMiss(t, a, "a")
	require.NoError(t, a.DeleteCacheEntry(env.Ctx, "a"))
	require.ErrorIs(t, suite.ErrorOf(b.GetCacheEntry(env.Ctx, "a", newest.Version)), client.ErrCacheMiss)
}

func ttlsAreJittered(t *testing.T, env *suite.Env) {
	const ttl = 1000 * time.Hour
	c, _ := sdks(t, env)
	remaining := func(exact bool) time.Duration {
		require.NoError(t, c.SetCacheEntry(env.Ctx, "a", nil, client.CacheOptions{TTL: ttl, ExactTTL: exact}))
		return must(c.GetCacheEntry(env.Ctx, "a", 0)).Remaining
	}
	var seen []time.Duration
	for range 12 {
		seen = append(seen, remaining(false))
	}
	require.LessOrEqual(t, slices.Max(seen), ttl)
	require.Greater(t, slices.Min(seen), ttl*9/10-rig.Patience)
	require.Greater(t, slices.Max(seen)-slices.Min(seen), ttl/100)
	require.InDelta(t, ttl, remaining(true), float64(rig.Patience))
}

func entriesGoStaleThenExpire(t *testing.T, env *suite.Env) {
	c, _ := sdks(t, env)
	setStale(t, c, "a")
	require.Equal(t, client.CacheEntry{Value: []byte("old"), Stale: true}, must(c.GetCacheEntry(env.Ctx, "a", 0)))

	// A claim keeps the key, and must not keep the value.
	require.NoError(t, c.SetCacheEntry(env.Ctx, "b", nil, client.CacheOptions{TTL: time.Millisecond, StaleTTL: 300 * time.Millisecond}))
	rig.Eventually(t, "a claim", func() bool {
		return must(cacheOf(env.A).FetchCacheEntry(env.Ctx, &pb.FetchCacheEntryRequest{Name: "b", ClaimTtl: hour})).GetClaimId() != ""
	})
	rig.Eventually(t, "a miss", func() bool { return suite.ErrorOf(c.GetCacheEntry(env.Ctx, "b", 0)) != nil })
	requireMiss(t, c, "b")
}

func deadLoaderIsReplaced(t *testing.T, env *suite.Env) {
	_, c := sdks(t, env)
	dead := must(cacheOf(env.A).FetchCacheEntry(env.Ctx, &pb.FetchCacheEntryRequest{Name: "a", ClaimTtl: durationpb.New(200 * time.Millisecond)}))
	require.Equal(t, "successor", string(must(c.Fetch(env.Ctx, "a", lasting, loading("successor")))))
	requireClaimLost(t, fill(env, "a", dead.GetClaimId(), "from the grave"))
	requireCached(t, c, "a", "successor")
}

func lateFillIsRefused(t *testing.T, env *suite.Env) {
	c, _ := sdks(t, env)
	old := claim(t, env, "a")
	require.NoError(t, c.DeleteCacheEntry(env.Ctx, "a"))
	requireClaimLost(t, fill(env, "a", old, "old"))
	requireMiss(t, c, "a")

	next := claim(t, env, "a")
	requireClaimLost(t, fill(env, "a", old, "old"))
	require.NoError(t, c.SetCacheEntry(env.Ctx, "a", []byte("new"), lasting))
	requireClaimLost(t, fill(env, "a", next, "old"))
	requireCached(t, c, "a", "new")
}

func lateCopyOfAFetchRevivesNoClaim(t *testing.T, env *suite.Env) {
	c, _ := sdks(t, env)
	request := &pb.FetchCacheEntryRequest{Name: "a", ClaimTtl: hour, RequestId: suite.RequestID()}
	first := must(cacheOf(env.A).FetchCacheEntry(env.Ctx, request)).GetClaimId()
	require.Equal(t, first, must(cacheOf(env.B).FetchCacheEntry(env.Ctx, request)).GetClaimId())
	require.NoError(t, c.DeleteCacheEntry(env.Ctx, "a"))
	must(cacheOf(env.B).FetchCacheEntry(env.Ctx, request))
	requireClaimLost(t, fill(env, "a", first, "old"))
}

func claimsAreExtendedAndAbandoned(t *testing.T, env *suite.Env) {
	c, _ := sdks(t, env)
	cache, id := cacheOf(env.A), suite.RequestID()
	extend := func(claimID string) error {
		return suite.ErrorOf(cache.ExtendCacheClaim(env.Ctx, &pb.ExtendCacheClaimRequest{
			Name: "a", ClaimId: claimID, ClaimTtl: durationpb.New(100 * time.Millisecond),
		}))
	}
	setStale(t, c, "a")
	first := must(cache.FetchCacheEntry(env.Ctx, &pb.FetchCacheEntryRequest{Name: "a", ClaimTtl: hour, RequestId: id})).GetClaimId()
	must(cache.AbandonCacheClaim(env.Ctx, &pb.AbandonCacheClaimRequest{Name: "a", FetchRequestId: id}))
	requireClaimLost(t, extend(first))
	requireCached(t, c, "a", "old")

	second := claim(t, env, "a")
	must(cache.AbandonCacheClaim(env.Ctx, &pb.AbandonCacheClaimRequest{Name: "a", ClaimId: first}))
	require.NoError(t, extend(second))
	// Another version cannot use the stale value, so it waits, and for longer than a shortened claim would last.
	busy := must(cache.FetchCacheEntry(env.Ctx, &pb.FetchCacheEntryRequest{Name: "a", Version: 1, Wait: durationpb.New(200 * time.Millisecond)}))
	require.Empty(t, busy.GetClaimId())
	require.Nil(t, busy.GetEntry())

	require.NoError(t, fill(env, "a", second, "new"))
	require.NoError(t, fill(env, "a", second, "repeat"))
	must(cache.AbandonCacheClaim(env.Ctx, &pb.AbandonCacheClaimRequest{Name: "a", ClaimId: second}))
	requireClaimLost(t, extend(second))
	requireCached(t, c, "a", "new")
}

func badCacheInput(t *testing.T, env *suite.Env) {
	cache, ctx, long, id := cacheOf(env.A), env.Ctx, strings.Repeat("x", 513), claim(t, env, "claimed")
	zero, negative := durationpb.New(0), durationpb.New(-time.Second)
	set := func(content *pb.CacheContent) error {
		return suite.ErrorOf(cache.SetCacheEntry(ctx, &pb.SetCacheEntryRequest{Name: "a", Content: content}))
	}
	fetch := func(r *pb.FetchCacheEntryRequest) error { return suite.ErrorOf(cache.FetchCacheEntry(ctx, r)) }
	abandon := func(r *pb.AbandonCacheClaimRequest) error { return suite.ErrorOf(cache.AbandonCacheClaim(ctx, r)) }
	extend := func(r *pb.ExtendCacheClaimRequest) error { return suite.ErrorOf(cache.ExtendCacheClaim(ctx, r)) }
	for _, name := range []string{"", long} {
		for _, err := range []error{
			suite.ErrorOf(cache.GetCacheEntry(ctx, &pb.GetCacheEntryRequest{Name: name})),
			suite.ErrorOf(cache.SetCacheEntry(ctx, &pb.SetCacheEntryRequest{Name: name})),
			suite.ErrorOf(cache.DeleteCacheEntry(ctx, &pb.DeleteCacheEntryRequest{Name: name})),
			fetch(&pb.FetchCacheEntryRequest{Name: name}), fill(env, name, id, ""),
			extend(&pb.ExtendCacheClaimRequest{Name: name, ClaimId: id}), abandon(&pb.AbandonCacheClaimRequest{Name: name, ClaimId: id}),
		} {
			suite.RequireInvalid(t, err, "name", "512")
		}
	}
	suite.RequireInvalid(t, set(&pb.CacheContent{Value: bytes.Repeat([]byte{1}, 1<<20+1)}), "value", "1048576")
	suite.RequireInvalid(t, set(&pb.CacheContent{Value: []byte{1}, Absent: true}), "value", "empty")
	suite.RequireInvalid(t, set(&pb.CacheContent{Ttl: zero}), "ttl", "1ms to 365 days")
	suite.RequireInvalid(t, set(&pb.CacheContent{StaleTtl: negative}), "stale_ttl", "365 days")
	suite.RequireInvalid(t, fetch(&pb.FetchCacheEntryRequest{Name: "a", ClaimTtl: zero}), "claim_ttl", "100ms")
	suite.RequireInvalid(t, fetch(&pb.FetchCacheEntryRequest{Name: "a", Wait: negative}), "wait", "24h")
	suite.RequireInvalid(t, fetch(&pb.FetchCacheEntryRequest{Name: "a", RequestId: []byte("short")}), "request_id", "16")
	suite.RequireInvalid(t, fill(env, "a", strings.Repeat("-", 38), ""), "claim_id", "38")
	suite.RequireInvalid(t, extend(&pb.ExtendCacheClaimRequest{Name: "a", ClaimId: id, ClaimTtl: zero}), "claim_ttl", "100ms")
	suite.RequireInvalid(t, abandon(&pb.AbandonCacheClaimRequest{Name: "a"}), "claim_id", "38")
	suite.RequireInvalid(t, abandon(&pb.AbandonCacheClaimRequest{Name: "a", ClaimId: id, FetchRequestId: suite.RequestID()}), "fetch_request_id", "empty")
	suite.RequireInvalid(t, abandon(&pb.AbandonCacheClaimRequest{Name: "a", FetchRequestId: []byte("x")}), "fetch_request_id", "16")
	claim(t, env, "a")
}
