package store

import (
	"context"
	"sync"
	"time"
)

// sparePause is how long no spare is opened after any failure.
const sparePause = 10 * time.Second

// spares are a node's connections beyond the first, each of which allows one more pipeline in flight. They are opened in
// the background, because an open connection may work where a new one cannot be made: the sentinels are down, the
// password has changed, or Redis has too many clients.
type spares struct {
	count     int
	opening   bool
	notBefore time.Time
}

func (s *spares) forget() { s.count, s.notBefore = 0, time.Now().Add(sparePause) }

// addSpare is for when every connection is in use, so that the library dials for the ping. The caller holds mu.
func (n *node) addSpare() {
	s := &n.spares
	if s.opening || s.count == maxPipelines-1 || n.lastUsed.Before(s.notBefore) {
		return
	}
	s.opening = true
	n.store.workers.Go(func() {
		err := n.client.Ping(n.life).Err()
		open := int(n.client.PoolStats().TotalConns)
		n.mu.Lock()
		defer n.mu.Unlock()
		if s.opening = false; err != nil {
			s.forget()
		} else if time.Now().After(s.notBefore) {
			s.count = min(max(open, 1), maxPipelines) - 1
			signal(n.ready)
		}
	})
}

// sweep follows a broken connection. Idle ones that died with it would each cost a pipeline its whole time-out, so they
// are tried briefly first, all at once. The library drops those that fail.
func (n *node) sweep() {
	ctx, cancel := context.WithTimeout(n.life, n.store.config.Timeout/10)
	defer cancel()
	var pings sync.WaitGroup
	for range n.client.PoolStats().IdleConns {
		pings.Go(func() { n.client.Ping(ctx) })
	}
	pings.Wait()
}
