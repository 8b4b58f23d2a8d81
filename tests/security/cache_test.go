package security_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/suite"
)

// makeCacheRecords makes a cache entry, a flag and a bitmap. It returns a claim on the entry.
func makeCacheRecords(ctx context.Context, t *testing.T, stubs *suite.Stubs, payload []byte) (claimID string) {
	t.Helper()
	cache, flags, hour := pb.NewCacheServiceClient(stubs.Conn), pb.NewFlagServiceClient(stubs.Conn), durationpb.New(time.Hour)
	require.NoError(t, suite.ErrorOf(cache.SetCacheEntry(ctx, &pb.SetCacheEntryRequest{Name: "a", Content: &pb.CacheContent{Value: payload, Ttl: hour}})))
	require.NoError(t, suite.ErrorOf(flags.SetFlag(ctx, &pb.SetFlagRequest{Name: "a", BasisPoints: 1})))
	require.NoError(t, suite.ErrorOf(flags.SetBits(ctx, &pb.SetBitsRequest{Name: "a", Users: []int64{1}, Value: true})))
	fetched, err := cache.FetchCacheEntry(ctx, &pb.FetchCacheEntryRequest{Name: "a", Version: 1, ClaimTtl: hour})
	require.NoError(t, err)
	return fetched.GetClaimId()
}

// cacheRequest has the requests of the cache and flags that the names of their fields do not give.
func (r records) cacheRequest(m rpc) proto.Message {
	return map[string]proto.Message{
		"GetCacheEntry":     &pb.GetCacheEntryRequest{Name: "a"},
		"FetchCacheEntry":   &pb.FetchCacheEntryRequest{Name: "a"},
		"FillCacheEntry":    &pb.FillCacheEntryRequest{Name: "a", ClaimId: r.cacheClaimID, Content: &pb.CacheContent{Value: []byte(r.payload)}},
		"ExtendCacheClaim":  &pb.ExtendCacheClaimRequest{Name: "a", ClaimId: r.cacheClaimID},
		"AbandonCacheClaim": &pb.AbandonCacheClaimRequest{Name: "a", ClaimId: r.cacheClaimID},
		"SetBits":           &pb.SetBitsRequest{Name: "a", Users: []int64{1}},
		"GetBits":           &pb.GetBitsRequest{Name: "a", Users: []int64{1}},
		"CombineBitmaps":    &pb.CombineBitmapsRequest{Operation: pb.BitmapOperation_BITMAP_OPERATION_OR, Sources: []string{"a"}},
	}[string(m.Name())]
}
