package server

import (
	"context"

	"github.com/prometheus/client_golang/prometheus/promauto"
	"google.golang.org/grpc"

	"github.com/tenure-dev/tenure/internal/store"
	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

// recipe is a service beyond the core. An operator can turn it off, or give it a Redis of its own.
type recipe struct {
	name    string // in flags and key files
	service *grpc.ServiceDesc
	// mayEvict says that the recipe keeps its promises on a Redis that evicts.
	mayEvict bool
	// handler makes the service on the store that it is to use. It is not called for a recipe that is off.
	handler func(*Server, *store.Store) any
}

var recipes = []recipe{
	{"counters", &tenurev1.CounterService_ServiceDesc, false, newCounterService},
	{"ratelimits", &tenurev1.RateLimitService_ServiceDesc, false, newRateLimitService},
	{"cache", &tenurev1.CacheService_ServiceDesc, true, newCacheService},
	{"flags", &tenurev1.FlagService_ServiceDesc, false, newFlagService},
	{"ids", &tenurev1.IdService_ServiceDesc, false, newIDService},
	{"presence", &tenurev1.PresenceService_ServiceDesc, false, newPresenceService},
	{"jobs", &tenurev1.JobService_ServiceDesc, false, newJobService},
	{"leaderboards", &tenurev1.LeaderboardService_ServiceDesc, false, newLeaderboardService},
	{"events", &tenurev1.EventService_ServiceDesc, false, newEventService},
	{"uniques", &tenurev1.UniqueService_ServiceDesc, false, newUniqueService},
}

// inBackground runs a recipe's own work. Its context ends when the drain begins, and the stores stay open until it
// returns.
func (s *Server) inBackground(work func(ctx context.Context)) {
	s.background.Go(func() { work(s.life) })
}

// addMetric makes metrics that /metrics serves. No label of theirs may be one that a caller chooses.
func (s *Server) addMetric() promauto.Factory { return promauto.With(s.metrics.registry) }
