package rig

import (
	"context"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Proxy forwards TCP connections to a target and injects faults on demand. It
// suits both hops: it understands plain HTTP/2 and Redis's client protocol, and
// forwards anything else, TLS included, as bytes in which no marker is found.
// Its methods may be called from any goroutine.
type Proxy struct {
	// Addr is the address to dial in place of the target's.
	Addr string

	t       testing.TB
	workers sync.WaitGroup

	mu           sync.Mutex
	target       string
	life         context.Context // ends the connections accepted since the last cut
	cut          context.CancelFunc
	conns        map[net.Conn]struct{}
	healed       chan struct{} // non-nil during a black hole
	delay        time.Duration
	maxStreams   uint32
	dropMessages bool
	dropped      int
	traps        []*Trap // those that no request has matched yet
}

// StartProxy starts a proxy to the TCP address target, with no fault set.
func StartProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", FreeAddr(t))
	require.NoError(t, err)
	p := &Proxy{Addr: listener.Addr().String(), t: t, target: target, conns: map[net.Conn]struct{}{}}
	p.life, p.cut = context.WithCancel(context.Background())

	var accepting sync.WaitGroup
	accepting.Go(func() { p.accept(listener) })
	t.Cleanup(func() {
		_ = listener.Close()
		accepting.Wait()
		p.CutAll()
		p.workers.Wait()
	})
	return p
}

func (p *Proxy) accept(listener net.Listener) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		p.mu.Lock()
		life, target := p.life, p.target
		p.conns[client] = struct{}{}
		p.mu.Unlock()

		p.workers.Go(func() {
			p.serve(life, client, target)
			p.mu.Lock()
			defer p.mu.Unlock()
			delete(p.conns, client)
		})
	}
}

// CutAll closes every open connection and discards what they had in transit.
// New connections are accepted as before.
func (p *Proxy) CutAll() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut()
	for conn := range p.conns {
		_ = conn.Close()
	}
	p.life, p.cut = context.WithCancel(context.Background())
}

// SetTarget sends new connections to another address, as a managed endpoint
// does after a failover. Open ones stay with the old target, unless CutAll
// follows.
func (p *Proxy) SetTarget(target string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.target = target
}

// BlackHole lets nothing pass in either direction until Heal, not even the news
// that a peer has closed. New connections are accepted and hear nothing.
func (p *Proxy) BlackHole() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.healed == nil {
		p.healed = make(chan struct{})
	}
}

// Heal ends a black hole. As after a real partition, what was sent meanwhile
// arrives late; call CutAll first to lose it.
func (p *Proxy) Heal() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.healed != nil {
		close(p.healed)
		p.healed = nil
	}
}

// DelayReplies makes all that the target sends from now on arrive d later.
// Zero ends the delay.
func (p *Proxy) DelayReplies(d time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.delay = d
}

// LimitStreams tells the clients of new HTTP/2 connections that they may have
// only n streams open at once, as nginx does with 128.
func (p *Proxy) LimitStreams(n uint32) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.maxStreams = n
}

// DropMessages turns on or off the loss of Redis pub/sub messages. Commands,
// subscriptions and pings still work, so a subscriber cannot tell.
func (p *Proxy) DropMessages(drop bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dropMessages = drop
}

// DroppedMessages returns how many pub/sub messages have been lost so far.
func (p *Proxy) DroppedMessages() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.dropped
}

// schedule returns when a reply that has just been read is due, or false if it
// is to be lost. It adds any limit on streams to the target's settings.
func (p *Proxy) schedule(reply *frame) (time.Time, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if reply.settings && p.maxStreams > 0 {
		reply.data = withMaxStreams(reply.data, p.maxStreams)
	}
	if reply.published && p.dropMessages {
		p.dropped++
		return time.Time{}, false
	}
	return time.Now().Add(p.delay), true
}

// passable waits out a black hole, and reports whether ctx is still alive.
func (p *Proxy) passable(ctx context.Context) bool {
	for ctx.Err() == nil {
		p.mu.Lock()
		healed := p.healed
		p.mu.Unlock()
		if healed == nil {
			return true
		}
		select {
		case <-healed:
		case <-ctx.Done():
		}
	}
	return false
}
