package transport

import (
	"context"
	"sync"

	"google.golang.org/grpc/balancer"
	"google.golang.org/grpc/balancer/lazy"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

// balancerName is the SDK's balancing policy, which is [laneBalancer].
const balancerName = "tenure_lanes"

func init() { balancer.Register(laneBalancerBuilder{}) }

// leaseMethods holds the full names of the RPCs whose option (lane) is LANE_LEASE.
var leaseMethods = sync.OnceValue(func() map[string]bool {
	names := map[string]bool{}
	protoregistry.GlobalFiles.RangeFilesByPackage(tenurev1.File_tenure_v1_options_proto.Package(), func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			service := file.Services().Get(i)
			for j := range service.Methods().Len() {
				rpc := service.Methods().Get(j)
				if proto.GetExtension(rpc.Options(), tenurev1.E_Lane) == tenurev1.Lane_LANE_LEASE {
					names["/"+string(service.FullName())+"/"+string(rpc.Name())] = true
				}
			}
		}
		return true
	})
	return names
})

// InLeaseLane reports whether an RPC, given by its full name, renews or ends a lease or a claim.
func InLeaseLane(method string) bool { return leaseMethods()[method] }

type leaseLaneKey struct{}

// WithLeaseLane puts any RPC that is made under the returned context in the lease lane. It is for a stream that carries
// a batch of that lane's calls.
func WithLeaseLane(ctx context.Context) context.Context {
	return context.WithValue(ctx, leaseLaneKey{}, true)
}

// laneBalancer keeps two connections to each server: one for the lease lane, and one for all other calls.
//
// Calls that share a connection hold each other up. They wait for its buffers, and behind a proxy that limits its
// streams they wait until another call ends, which for a lock's waiter can take hours. A renewal cannot wait that long.
//
// Both lanes belong to one channel, so they share the user's dial options, of which some, such as a manual resolver,
// can serve only one channel. The lease lane connects at its first call, or when the channel's Connect is called.
type laneBalancer struct {
	balancer.Balancer // of the general lane
	lease             balancer.Balancer
}

type laneBalancerBuilder struct{}

func (laneBalancerBuilder) Name() string { return balancerName }

func (laneBalancerBuilder) Build(channel balancer.ClientConn, options balancer.BuildOptions) balancer.Balancer {
	states := &laneStates{}
	return laneBalancer{
		Balancer: newRoundRobin(laneConn{channel, states, &states.picker.general}, options),
		lease:    lazy.NewBalancer(laneConn{channel, states, &states.picker.lease}, options, newRoundRobin),
	}
}

func (b laneBalancer) UpdateClientConnState(state balancer.ClientConnState) error {
	_ = b.lease.UpdateClientConnState(state) // Both lanes find the same fault in the addresses, if any.
	return b.Balancer.UpdateClientConnState(state)
}

func (b laneBalancer) ResolverError(err error) {
	b.lease.ResolverError(err)
	b.Balancer.ResolverError(err)
}

func (b laneBalancer) ExitIdle() {
	b.lease.ExitIdle()
	b.Balancer.ExitIdle()
}

func (b laneBalancer) Close() {
	b.lease.Close()
	b.Balancer.Close()
}

// laneStates has what each lane last reported.
type laneStates struct {
	mu     sync.Mutex
	picker lanePicker
}

// laneConn is the channel as one lane's balancer sees it.
type laneConn struct {
	balancer.ClientConn
	states *laneStates
	own    *balancer.State // this lane's field of states.picker
}

// UpdateState gives the channel a picker for both lanes. The channel's state is that of the general lane.
func (c laneConn) UpdateState(state balancer.State) {
	c.states.mu.Lock()
	defer c.states.mu.Unlock()
	*c.own = state
	if p := c.states.picker; p.general.Picker != nil && p.lease.Picker != nil {
		c.ClientConn.UpdateState(balancer.State{ConnectivityState: p.general.ConnectivityState, Picker: p})
	}
}

type lanePicker struct{ general, lease balancer.State }

// Pick sends a call down its lane. A server at its limit of connections may have taken the general lane's and refuse the
// lease lane's. To share a connection is then better than to lose the lease.
func (p lanePicker) Pick(call balancer.PickInfo) (balancer.PickResult, error) {
	inLeaseLane := InLeaseLane(call.FullMethodName) || call.Ctx.Value(leaseLaneKey{}) != nil
	mustShare := p.lease.ConnectivityState == connectivity.TransientFailure && p.general.ConnectivityState == connectivity.Ready
	if inLeaseLane && !mustShare {
		return p.lease.Picker.Pick(call)
	}
	return p.general.Picker.Pick(call)
}
