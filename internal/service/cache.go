package service

import (
	"context"

	"google.golang.org/protobuf/types/known/durationpb"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/recipes/cache"
)

type cacheService struct {
	tenurev1.UnimplementedCacheServiceServer
	cache *cache.Manager
}

func newCacheService(env Env) any { return &cacheService{cache: cache.New(env.Store)} }

func (s *cacheService) GetCacheEntry(ctx context.Context, req *tenurev1.GetCacheEntryRequest) (*tenurev1.GetCacheEntryResponse, error) {
	entry, err := s.cache.Get(ctx, namespace(ctx), req.GetName(), req.GetVersion())
	return &tenurev1.GetCacheEntryResponse{Entry: cacheEntryMessage(entry)}, err
}

func (s *cacheService) SetCacheEntry(ctx context.Context, req *tenurev1.SetCacheEntryRequest) (*tenurev1.SetCacheEntryResponse, error) {
	err := s.cache.Set(ctx, namespace(ctx), req.GetName(), cacheContent(req.GetContent()), req.GetRequestId())
	return &tenurev1.SetCacheEntryResponse{}, err
}

func (s *cacheService) DeleteCacheEntry(ctx context.Context, req *tenurev1.DeleteCacheEntryRequest) (*tenurev1.DeleteCacheEntryResponse, error) {
	return &tenurev1.DeleteCacheEntryResponse{}, s.cache.Delete(ctx, namespace(ctx), req.GetName())
}

func (s *cacheService) FetchCacheEntry(ctx context.Context, req *tenurev1.FetchCacheEntryRequest) (*tenurev1.FetchCacheEntryResponse, error) {
	entry, claimID, err := s.cache.Fetch(ctx, namespace(ctx), cache.FetchRequest{
		Name: req.GetName(), Version: req.GetVersion(),
		ClaimTTL: duration(req.GetClaimTtl()), Wait: duration(req.GetWait()), RequestID: req.GetRequestId(),
	})
	return &tenurev1.FetchCacheEntryResponse{Entry: cacheEntryMessage(entry), ClaimId: claimID}, err
}

func (s *cacheService) FillCacheEntry(ctx context.Context, req *tenurev1.FillCacheEntryRequest) (*tenurev1.FillCacheEntryResponse, error) {
	err := s.cache.Fill(ctx, namespace(ctx), req.GetName(), req.GetClaimId(), cacheContent(req.GetContent()))
	return &tenurev1.FillCacheEntryResponse{}, err
}

func (s *cacheService) ExtendCacheClaim(ctx context.Context, req *tenurev1.ExtendCacheClaimRequest) (*tenurev1.ExtendCacheClaimResponse, error) {
	err := s.cache.Extend(ctx, namespace(ctx), req.GetName(), req.GetClaimId(), duration(req.GetClaimTtl()))
	return &tenurev1.ExtendCacheClaimResponse{}, err
}

func (s *cacheService) AbandonCacheClaim(ctx context.Context, req *tenurev1.AbandonCacheClaimRequest) (*tenurev1.AbandonCacheClaimResponse, error) {
	err := s.cache.Abandon(ctx, namespace(ctx), req.GetName(), req.GetClaimId(), req.GetFetchRequestId())
	return &tenurev1.AbandonCacheClaimResponse{}, err
}

func cacheContent(c *tenurev1.CacheContent) cache.Content {
	return cache.Content{
		Value: c.GetValue(), Absent: c.GetAbsent(), Version: c.GetVersion(),
		TTL: duration(c.GetTtl()), StaleTTL: duration(c.GetStaleTtl()), ExactTTL: c.GetExactTtl(),
	}
}

func cacheEntryMessage(e *cache.Entry) *tenurev1.CacheEntry {
	if e == nil {
		return nil
	}
	return &tenurev1.CacheEntry{Value: e.Value, Absent: e.Absent, Stale: e.Stale, Remaining: durationpb.New(e.Remaining)}
}
