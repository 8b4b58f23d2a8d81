package compat

import (
	"fmt"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
)

func counters(f *fixture) func() {
	c := pb.NewCounterServiceClient(f.conn)
	for _, name := range []string{"kept", "reset"} {
		repeated(f, c.AddCounter, &pb.AddCounterRequest{Name: name, Delta: 9, Max: proto.Int64(7), Clamp: true, Ttl: hour})
		for _, member := range []string{"ann", "bob", "cat"} {
			repeated(f, c.AddShardedCounter, &pb.AddShardedCounterRequest{Name: name, Delta: 2})
			repeated(f, c.AddCounterMember, &pb.AddCounterMemberRequest{Name: name, Member: member})
		}
	}
	repeated(f, c.RemoveCounterMember, &pb.RemoveCounterMemberRequest{Name: "kept", Member: "cat"})
	repeated(f, c.ResetCounter, &pb.ResetCounterRequest{Name: "reset"})
	repeated(f, c.ResetShardedCounter, &pb.ResetShardedCounterRequest{Name: "reset"})
	repeated(f, c.ResetCounterMembers, &pb.ResetCounterMembersRequest{Name: "reset"})

	return func() {
		require.EqualValues(f, 8, call(f, c.AddCounter, &pb.AddCounterRequest{Name: "kept", Delta: 1}).Value)
		call(f, c.AddShardedCounter, &pb.AddShardedCounterRequest{Name: "kept", Delta: 1})
		require.EqualValues(f, 7, call(f, c.GetShardedCounter, &pb.GetShardedCounterRequest{Name: "kept"}).Value)
		require.False(f, call(f, c.AddCounterMember, &pb.AddCounterMemberRequest{Name: "kept", Member: "ann"}).Added)
		require.EqualValues(f, 3, call(f, c.AddCounterMember, &pb.AddCounterMemberRequest{Name: "kept", Member: "cat"}).Count)
	}
}

func rateLimits(f *fixture) func() {
	c := pb.NewRateLimitServiceClient(f.conn)
	algorithms := []pb.RateLimitAlgorithm{
		pb.RateLimitAlgorithm_RATE_LIMIT_ALGORITHM_TOKEN_BUCKET,
		pb.RateLimitAlgorithm_RATE_LIMIT_ALGORITHM_FIXED_WINDOW,
		pb.RateLimitAlgorithm_RATE_LIMIT_ALGORITHM_SLIDING_WINDOW,
	}
	use := func(name string, algorithm pb.RateLimitAlgorithm) *pb.UseRateLimitRequest {
		return &pb.UseRateLimitRequest{Name: name, Algorithm: algorithm, Limit: 7, Period: hour, Cost: 3}
	}
	for _, algorithm := range algorithms {
		repeated(f, c.UseRateLimit, use("kept", algorithm))
		repeated(f, c.UseRateLimit, use("reset", algorithm))
		repeated(f, c.ResetRateLimit, &pb.ResetRateLimitRequest{Name: "reset", Algorithm: algorithm, Period: hour})
	}

	return func() {
		for _, algorithm := range algorithms {
			require.EqualValues(f, 1, call(f, c.UseRateLimit, use("kept", algorithm)).Decision.Remaining, algorithm)
			require.False(f, call(f, c.UseRateLimit, use("kept", algorithm)).Decision.Allowed, algorithm)
		}
	}
}

func ids(f *fixture) func() {
	c := pb.NewIdServiceClient(f.conn)
	take := func(count int32) *pb.TakeShortCodesRequest {
		return &pb.TakeShortCodesRequest{Name: "links", Count: count, Length: 2}
	}
	block := repeated(f, c.ReserveIds, &pb.ReserveIdsRequest{Name: "orders", Count: 10, AtLeast: 1000})
	taken := repeated(f, c.TakeShortCodes, take(100)).Codes

	return func() {
		require.Equal(f, block.Last+1, call(f, c.ReserveIds, &pb.ReserveIdsRequest{Name: "orders"}).First)
		// These need refills, which in so small a space would bring back any code that was forgotten.
		for range 3 {
			for _, code := range call(f, c.TakeShortCodes, take(500)).Codes {
				require.NotContains(f, taken, code)
			}
		}
	}
}

func cache(f *fixture) func() {
	c := pb.NewCacheServiceClient(f.conn)
	content := &pb.CacheContent{Value: data, Version: 3, Ttl: hour, ExactTtl: true, StaleTtl: hour}
	fetch := func(name string) *pb.FetchCacheEntryRequest {
		return &pb.FetchCacheEntryRequest{Name: name, Version: 3, ClaimTtl: hour}
	}
	repeated(f, c.SetCacheEntry, &pb.SetCacheEntryRequest{Name: "value", Content: content})
	repeated(f, c.SetCacheEntry, &pb.SetCacheEntryRequest{Name: "absent", Content: &pb.CacheContent{Absent: true, Ttl: hour}})
	repeated(f, c.GetCacheEntry, &pb.GetCacheEntryRequest{Name: "absent"})
	claim := repeated(f, c.FetchCacheEntry, fetch("claimed")).ClaimId
	given := once(f, c.FetchCacheEntry, fetch("abandoned")).ClaimId
	repeated(f, c.AbandonCacheClaim, &pb.AbandonCacheClaimRequest{Name: "abandoned", ClaimId: given})

	return func() {
		call(f, c.FillCacheEntry, &pb.FillCacheEntryRequest{Name: "claimed", ClaimId: claim, Content: content})
		for _, name := range []string{"value", "claimed"} {
			entry := call(f, c.FetchCacheEntry, fetch(name)).Entry
			require.Equal(f, data, entry.GetValue())
			require.Equal(f, time.Hour, entry.Remaining.AsDuration())
		}
		require.Nil(f, call(f, c.GetCacheEntry, &pb.GetCacheEntryRequest{Name: "value", Version: 4}).Entry)
	}
}

func flags(f *fixture) func() {
	c := pb.NewFlagServiceClient(f.conn)
	for _, name := range []string{"half", "deleted"} {
		repeated(f, c.SetFlag, &pb.SetFlagRequest{Name: name, BasisPoints: 5000})
	}
	repeated(f, c.DeleteFlag, &pb.DeleteFlagRequest{Name: "deleted"})
	// A rollout must keep choosing the same subjects.
	for i := range 16 {
		repeated(f, c.GetFlag, &pb.GetFlagRequest{Name: "half", Subject: fmt.Sprint("user-", i)})
	}

	return func() {
		call(f, c.SetFlag, &pb.SetFlagRequest{Name: "new", BasisPoints: 1})
		require.Len(f, call(f, c.ListFlags, &pb.ListFlagsRequest{}).Flags, 2)
		require.True(f, call(f, c.DeleteFlag, &pb.DeleteFlagRequest{Name: "half"}).Deleted)
	}
}

func bitmaps(f *fixture) func() {
	c := pb.NewFlagServiceClient(f.conn)
	set := func(name string, users ...int64) *pb.SetBitsRequest {
		return &pb.SetBitsRequest{Name: name, Group: "days", Users: users, Value: true, Ttl: hour}
	}
	repeated(f, c.SetBits, set("monday", 1, 9, 70))
	repeated(f, c.SetBits, set("tuesday", 9, 70, 71))
	repeated(f, c.CombineBitmaps, &pb.CombineBitmapsRequest{
		Operation: pb.BitmapOperation_BITMAP_OPERATION_AND, Group: "days", Sources: []string{"monday", "tuesday"}, Destination: "both",
	})
	repeated(f, c.DeleteBitmap, &pb.DeleteBitmapRequest{Name: "tuesday", Group: "days"})

	return func() {
		require.EqualValues(f, 1, call(f, c.SetBits, set("monday", 9, 10)).Changed)
		both := call(f, c.GetBits, &pb.GetBitsRequest{Name: "both", Group: "days", Users: []int64{1, 9, 70, 71}})
		require.Equal(f, []bool{false, true, true, false}, both.Values)
	}
}

func presence(f *fixture) func() {
	c := pb.NewPresenceServiceClient(f.conn)
	beat := func(member string) *pb.SendHeartbeatRequest {
		return &pb.SendHeartbeatRequest{Name: "room", Member: member, Ttl: durationpb.New(time.Minute)}
	}
	for _, member := range []string{"ann", "bob", "cat"} {
		once(f, c.SendHeartbeat, beat(member))
	}
	repeated(f, c.EndPresence, &pb.EndPresenceRequest{Name: "room", Member: "cat"})
	repeated(f, c.ListPresence, &pb.ListPresenceRequest{Name: "room"})

	return func() {
		require.EqualValues(f, 60, call(f, c.GetPresence, &pb.GetPresenceRequest{Name: "room", Member: "ann"}).Remaining.GetSeconds())
		call(f, c.SendHeartbeat, beat("ann"))
		call(f, c.SendHeartbeat, beat("dan"))
		require.Len(f, call(f, c.ListPresence, &pb.ListPresenceRequest{Name: "room"}).Members, 3)
	}
}

func leaderboards(f *fixture) func() {
	c := pb.NewLeaderboardServiceClient(f.conn)
	add := func(name, member string, score float64) *pb.UpdateScoreRequest {
		return &pb.UpdateScoreRequest{Name: name, Member: member, Score: score, Mode: pb.ScoreMode_SCORE_MODE_ADD}
	}
	for i, member := range []string{"ann", "bob", "cat"} {
		repeated(f, c.UpdateScore, add("kept", member, float64(i)-0.5))
	}
	repeated(f, c.RemoveScore, &pb.RemoveScoreRequest{Name: "kept", Member: "cat"})
	repeated(f, c.UpdateScore, add("deleted", "ann", 1))
	repeated(f, c.DeleteLeaderboard, &pb.DeleteLeaderboardRequest{Name: "deleted"})
	repeated(f, c.ListStandings, &pb.ListStandingsRequest{Name: "kept"})

	return func() {
		standing := call(f, c.UpdateScore, add("kept", "ann", 0.75)).Standing
		require.Equal(f, 0.25, standing.Score)
		require.EqualValues(f, 2, standing.Rank)
	}
}
