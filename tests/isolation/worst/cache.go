package worst

import (
	"google.golang.org/protobuf/proto"

	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
)

var largeContent = &pb.CacheContent{Value: payload(mib), Ttl: day}

func setEntry(i int) proto.Message {
	return &pb.SetCacheEntryRequest{Name: long(i % few), Content: largeContent}
}

func onLargeEntries(request func(entry string) proto.Message) func(*Site) Requests {
	return func(s *Site) Requests {
		s.Do(few, setEntry)
		return func(i int) proto.Message { return request(long(i % few)) }
	}
}

// onCacheClaims claims entries that still hold a value of 1 MiB in another version.
func onCacheClaims(request func(entry, claim string) proto.Message) func(*Site) Requests {
	return func(s *Site) Requests {
		s.Do(few, setEntry)
		fetched := AskEach[pb.FetchCacheEntryResponse](s, few, func(i int) proto.Message {
			return &pb.FetchCacheEntryRequest{Name: long(i), Version: 1, ClaimTtl: day}
		})
		return func(i int) proto.Message { return request(long(i%few), nth(fetched, i).ClaimId) }
	}
}

var cacheCases = []Case{
	{Method: "SetCacheEntry", Input: "1 MiB", Callers: uploaders, Prepare: unprepared(setEntry)},
	{Method: "GetCacheEntry", Input: "1 MiB", Reply: mib,
		Prepare: onLargeEntries(func(entry string) proto.Message { return &pb.GetCacheEntryRequest{Name: entry} })},
	{Method: "FetchCacheEntry", Input: "1 MiB", Reply: mib,
		Prepare: onLargeEntries(func(entry string) proto.Message { return &pb.FetchCacheEntryRequest{Name: entry} })},
	{Method: "DeleteCacheEntry", Input: "1 MiB", Spends: true,
		Prepare: onLargeEntries(func(entry string) proto.Message { return &pb.DeleteCacheEntryRequest{Name: entry} })},
	{Method: "FillCacheEntry", Input: "1 MiB", Spends: true, Callers: uploaders, Prepare: onCacheClaims(func(entry, claim string) proto.Message {
		return &pb.FillCacheEntryRequest{Name: entry, ClaimId: claim, Content: largeContent}
	})},
	{Method: "ExtendCacheClaim", Input: "an entry of 1 MiB", Prepare: onCacheClaims(func(entry, claim string) proto.Message {
		return &pb.ExtendCacheClaimRequest{Name: entry, ClaimId: claim, ClaimTtl: day}
	})},
	{Method: "AbandonCacheClaim", Input: "an entry of 1 MiB", Spends: true, Prepare: onCacheClaims(func(entry, claim string) proto.Message {
		return &pb.AbandonCacheClaimRequest{Name: entry, ClaimId: claim}
	})},
}
