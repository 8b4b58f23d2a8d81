package transport

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"

	"google.golang.org/grpc/balancer"
	"google.golang.org/grpc/balancer/roundrobin"
	"google.golang.org/grpc/connectivity"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/resolver"
)

// notReady begins the message of a call that failed because every connected server reports itself unhealthy.
const notReady = "no server is ready: "

// newRoundRobin returns round_robin with one difference. When no server is ready, round_robin lets no call through, so
// nobody could ask a server why. This balancer still lets health checks through.
func newRoundRobin(channel balancer.ClientConn, options balancer.BuildOptions) balancer.Balancer {
	return balancer.Get(roundrobin.Name).Build(&connectionTracker{ClientConn: channel, connected: map[balancer.SubConn]bool{}}, options)
}

// connectionTracker stands between round_robin and the channel, and knows which servers are connected, healthy or not.
type connectionTracker struct {
	balancer.ClientConn

	mu        sync.Mutex
	connected map[balancer.SubConn]bool
}

func (t *connectionTracker) NewSubConn(addresses []resolver.Address, options balancer.NewSubConnOptions) (conn balancer.SubConn, err error) {
	listener := options.StateListener
	options.StateListener = func(state balancer.SubConnState) {
		t.mu.Lock()
		if state.ConnectivityState == connectivity.Ready {
			t.connected[conn] = true
		} else {
			delete(t.connected, conn)
		}
		t.mu.Unlock()
		listener(state)
	}
	return t.ClientConn.NewSubConn(addresses, options) //nolint:staticcheck // It has no replacement yet.
}

// UpdateState leaves round_robin's picker alone while any server is ready.
func (t *connectionTracker) UpdateState(state balancer.State) {
	t.mu.Lock()
	if state.ConnectivityState == connectivity.TransientFailure && len(t.connected) > 0 {
		state.Picker = unreadyPicker{state.Picker, slices.Collect(maps.Keys(t.connected))}
	}
	t.mu.Unlock()
	t.ClientConn.UpdateState(state)
}

// unreadyPicker sends health checks to a server that is connected but not ready, and fails all other calls.
type unreadyPicker struct {
	failing   balancer.Picker
	connected []balancer.SubConn
}

func (p unreadyPicker) Pick(call balancer.PickInfo) (balancer.PickResult, error) {
	if call.FullMethodName == healthv1.Health_Check_FullMethodName {
		return balancer.PickResult{SubConn: p.connected[rand.IntN(len(p.connected))]}, nil
	}
	result, err := p.failing.Pick(call)
	if err != nil {
		err = fmt.Errorf("%s%w", notReady, err)
	}
	return result, err
}
