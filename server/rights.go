package server

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

// rights is a set of things that a key may do, or that a method needs.
type rights uint32

const (
	// anyKey is held by every key.
	anyKey rights = 1 << iota
	// operator adds the methods that need it within the key's services, profiles, and the choice of namespace.
	operator
	useLocks
	useIdempotency
	useSessions
	useTokens
	useCounters
	useRateLimits
	useCache
	useFlags
	useIDs
	usePresence
	useJobs
	useLeaderboards
	useEvents
	useUniques

	public rights = 0
	// closed is held by nobody.
	closed rights = 1 << 31
)

// serviceRights names the services for key files.
var serviceRights = map[string]rights{
	"locks":        useLocks,
	"idempotency":  useIdempotency,
	"sessions":     useSessions,
	"tokens":       useTokens,
	"counters":     useCounters,
	"ratelimits":   useRateLimits,
	"cache":        useCache,
	"flags":        useFlags,
	"ids":          useIDs,
	"presence":     usePresence,
	"jobs":         useJobs,
	"leaderboards": useLeaderboards,
	"events":       useEvents,
	"uniques":      useUniques,
}

// needs gives the rights for a method, or else for its service. Whatever is not here is closed, with or without keys.
var needs = map[string]rights{
	"grpc.health.v1.Health":                    public,
	"grpc.reflection.v1.ServerReflection":      anyKey,
	"grpc.reflection.v1alpha.ServerReflection": anyKey,
	"tenure.v1.BatchService":                   anyKey, // Each call in it needs its own rights.

	"tenure.v1.LockService":        useLocks,
	"tenure.v1.IdempotencyService": useIdempotency,
	"tenure.v1.SessionService":     useSessions,
	"tenure.v1.TokenService":       useTokens,
	"tenure.v1.CounterService":     useCounters,
	"tenure.v1.RateLimitService":   useRateLimits,
	"tenure.v1.CacheService":       useCache,
	"tenure.v1.FlagService":        useFlags,
	"tenure.v1.IdService":          useIDs,
	"tenure.v1.PresenceService":    usePresence,
	"tenure.v1.JobService":         useJobs,
	"tenure.v1.LeaderboardService": useLeaderboards,
	"tenure.v1.EventService":       useEvents,
	"tenure.v1.UniqueService":      useUniques,

	tenurev1.LockService_ListLocks_FullMethodName:              useLocks | operator,
	tenurev1.LockService_RevokeLock_FullMethodName:             useLocks | operator,
	tenurev1.IdempotencyService_ListOperations_FullMethodName:  useIdempotency | operator,
	tenurev1.IdempotencyService_DeleteOperation_FullMethodName: useIdempotency | operator,
	tenurev1.JobService_ListDeadJobs_FullMethodName:            useJobs | operator,
	tenurev1.JobService_RequeueDeadJob_FullMethodName:          useJobs | operator,
	tenurev1.EventService_ListDeadEvents_FullMethodName:        useEvents | operator,
	tenurev1.EventService_RequeueDeadEvent_FullMethodName:      useEvents | operator,
	tenurev1.EventService_DeleteDeadEvent_FullMethodName:       useEvents | operator,
}

func needsOf(service, fullMethod string) rights {
	if need, ok := needs[fullMethod]; ok {
		return need
	}
	if need, ok := needs[service]; ok {
		return need
	}
	return closed
}

// ServiceNames lists the services that an API key can be given.
func ServiceNames() []string { return slices.Sorted(maps.Keys(serviceRights)) }

// parseRights reads a list of services, and perhaps "operator". Its error quotes nothing, as a key may be in it.
func parseRights(names []string) (rights, error) {
	held := anyKey
	for _, name := range names {
		right, ok := serviceRights[name]
		if name == "operator" {
			right, ok = operator, true
		}
		if !ok {
			return 0, fmt.Errorf("the rights must be among %s and operator, joined by commas", strings.Join(ServiceNames(), ", "))
		}
		held |= right
	}
	return held, nil
}

// describe names one of a set of missing rights.
func (r rights) describe() string {
	for name, right := range serviceRights {
		if r&right != 0 {
			return "the service " + name
		}
	}
	return "operator rights"
}
