// Package admission bounds what callers can make a server hold: connections, calls, requests and unread responses.
//
// gRPC by itself reads and decodes any request before the server sees the call, and queues any response however many
// are unread. Here a message is counted against its namespace's share of memory before it is read, and a response
// stays counted until it has left.
package admission

import (
	"context"
	"fmt"

	"google.golang.org/grpc/metadata"

	"github.com/tenure-dev/tenure/internal/fair"
	"github.com/tenure-dev/tenure/internal/store"
)

// The limits on a server's memory for calls. The least leaves room for the largest request and reply.
const (
	DefaultMemory = 1 << 30
	LeastMemory   = 128 << 20
)

const (
	// callCost is what any open call takes, for its goroutine's stack, its state in gRPC and the usual headers.
	callCost = 8 << 10
	// strangerShare is what the calls without a key from one host may take. Only health checks need no key.
	strangerShare = 16 << 20
)

var errStrangers = fmt.Errorf("%w: too many calls without an API key are open", store.ErrOverloaded)

// Memory is a server's budget for calls.
type Memory struct{ general, leases, strangers *fair.Budget }

// NewMemory divides a limit. Go lets as much garbage gather as there is live data, so calls may hold half of it. A
// quarter of that is for the lease lane, so that a namespace which has used up its share can still renew.
func NewMemory(limit int) *Memory {
	return &Memory{general: fair.NewBudget(limit / 16 * 3), leases: fair.NewBudget(limit / 16), strangers: fair.NewBudget(strangerShare)}
}

// Held is the bytes that all calls hold now.
func (m *Memory) Held() int { return m.general.Total() + m.leases.Total() + m.strangers.Total() }

// Open admits a call, whose Memory must be closed when it ends. A call without a key has no namespace. Those share a
// small budget by the host that they come from.
func (m *Memory) Open(ctx context.Context, namespace store.Namespace, leaseLane bool) (*store.Caller, error) {
	budget, owner, refusal := m.general, string(namespace), store.ErrNoMemory
	if namespace == "" {
		budget, refusal = m.strangers, errStrangers
		owner = connectionOf(ctx).host
	} else if leaseLane {
		budget = m.leases
	}
	caller := &store.Caller{Context: ctx, Namespace: namespace, LeaseLane: leaseLane}
	if caller.Memory.Open(budget, owner); !caller.Memory.Take(costOf(ctx)) {
		return nil, refusal
	}
	return caller, nil
}

type headerBytesKey struct{}

// costOf is what a call takes apart from its messages.
func costOf(ctx context.Context) int {
	headerBytes, _ := ctx.Value(headerBytesKey{}).(int)
	return callCost + headerBytes
}

// Begin is for a call whose headers have just arrived. The namespace is empty if it has no key.
func Begin(ctx context.Context, namespace store.Namespace, headers metadata.MD) context.Context {
	connectionOf(ctx).begin(namespace)
	size := 0
	for key, values := range headers {
		for _, value := range values {
			size += len(key) + len(value) + 32 // as HTTP/2 counts a header
		}
	}
	if size > callCost/4 {
		ctx = context.WithValue(ctx, headerBytesKey{}, size)
	}
	return ctx
}
