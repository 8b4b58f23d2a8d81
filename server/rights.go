package server

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/grpc"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

// rights is a set of things that a key may do, or that a method needs.
type rights uint64

const (
	// anyKey is held by every key.
	anyKey rights = 1 << iota
	// operator adds the methods that need it within the key's services, profiles, and the choice of namespace.
	operator
	// firstService is the first of the bits that serviceRights deals out.
	firstService

	public rights = 0
	// closed is held by nobody.
	closed rights = 1 << 63
)

var coreServices = map[string]*grpc.ServiceDesc{
	"locks":       &tenurev1.LockService_ServiceDesc,
	"idempotency": &tenurev1.IdempotencyService_ServiceDesc,
	"sessions":    &tenurev1.SessionService_ServiceDesc,
	"tokens":      &tenurev1.TokenService_ServiceDesc,
}

// operatorMethods need operator rights beside their service's.
var operatorMethods = []string{
	tenurev1.LockService_ListLocks_FullMethodName,
	tenurev1.LockService_RevokeLock_FullMethodName,
	tenurev1.IdempotencyService_ListOperations_FullMethodName,
	tenurev1.IdempotencyService_DeleteOperation_FullMethodName,
	tenurev1.JobService_ListDeadJobs_FullMethodName,
	tenurev1.JobService_RequeueDeadJob_FullMethodName,
	tenurev1.EventService_ListDeadEvents_FullMethodName,
	tenurev1.EventService_RequeueDeadEvent_FullMethodName,
	tenurev1.EventService_DeleteDeadEvent_FullMethodName,
}

// serviceRights gives each service's right by its name in key files, and needs by its name in gRPC. Whatever needs
// lacks is closed, with or without keys.
var serviceRights, needs = dealRights()

func dealRights() (byName, byService map[string]rights) {
	services := maps.Clone(coreServices)
	for _, r := range recipes {
		services[r.name] = r.service
	}
	byName, byService = map[string]rights{}, map[string]rights{
		"grpc.health.v1.Health":                    public,
		"grpc.reflection.v1.ServerReflection":      anyKey,
		"grpc.reflection.v1alpha.ServerReflection": anyKey,
		"tenure.v1.BatchService":                   anyKey, // Each call in it needs its own rights.
	}
	for i, name := range slices.Sorted(maps.Keys(services)) {
		byName[name], byService[services[name].ServiceName] = firstService<<i, firstService<<i
	}
	return byName, byService
}

func needsOf(service, fullMethod string) rights {
	need, ok := needs[service]
	switch {
	case !ok:
		return closed
	case slices.Contains(operatorMethods, fullMethod):
		return need | operator
	}
	return need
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
