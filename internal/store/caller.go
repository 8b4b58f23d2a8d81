package store

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/tenure-dev/tenure/internal/fair"
)

// Caller is a context that says for whom calls are made, so that each namespace gets its share of Redis and of the
// server. Calls whose context has none share the room of a namespace without a name.
type Caller struct {
	context.Context
	Namespace Namespace
	// LeaseLane sends the calls by the connections that only renewals and releases use.
	LeaseLane bool
	// Memory is what the caller pins in this instance.
	Memory fair.Account

	// replies is the part of Memory that large replies from Redis take.
	replies atomic.Int64
}

// ErrNoMemory refuses a call that would take its namespace past its share of the server's memory.
var ErrNoMemory = fmt.Errorf("%w: this namespace's calls have their share of its memory", ErrOverloaded)

type callerKey struct{}

// Value implements context.Context.
func (c *Caller) Value(key any) any {
	if key == (callerKey{}) {
		return c
	}
	return c.Context.Value(key)
}

// OnBehalfOf gives a context for work that the server does by itself for a namespace.
func OnBehalfOf(ctx context.Context, ns Namespace) context.Context {
	return &Caller{Context: ctx, Namespace: ns}
}

// CallerOf never returns nil.
func CallerOf(ctx context.Context) *Caller {
	if c, ok := ctx.Value(callerKey{}).(*Caller); ok {
		return c
	}
	return &Caller{Context: ctx}
}

// keepReply turns the memory that was set aside for a reply into what the reply really takes.
func (c *Caller) keepReply(setAside, size int) {
	c.replies.Add(int64(size))
	c.Memory.Return(setAside - size)
}

// ForgetReplies says that the caller no longer holds on to any reply. Await does this after each attempt that it
// follows with another.
func (c *Caller) ForgetReplies() {
	if size := c.replies.Swap(0); size > 0 {
		c.Memory.Return(int(size))
	}
}
