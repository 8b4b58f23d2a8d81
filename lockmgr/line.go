package lockmgr

import (
	"maps"
	"slices"
	"time"

	"github.com/tenure-dev/tenure/internal/store"
)

const (
	waitersPerRefresh = 500
	// Dead waiters that lapse within this time of each other are dropped by one refresh.
	minRefreshGap = 20 * time.Millisecond
)

// line is this instance's part of one lock's queue. One timer vouches for all of it, so that waiters cost nothing
// while they sleep.
type line struct {
	lock  lock
	ids   map[string]int // attempts by waiter id
	timer *time.Timer
}

// stand keeps a waiter alive in its queue until leave is called.
func (m *Manager) stand(l lock, id string) (leave func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	ln := m.lines[l.key]
	if ln == nil {
		ln = &line{lock: l, ids: map[string]int{}}
		ln.timer = time.AfterFunc(store.Recheck, func() { m.refresh(ln) })
		m.lines[l.key] = ln
	}
	ln.ids[id]++
	m.waiters.Add(1)

	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.waiters.Add(-1)
		if ln.ids[id]--; ln.ids[id] == 0 {
			delete(ln.ids, id)
		}
		if len(ln.ids) == 0 {
			ln.timer.Stop()
			delete(m.lines, l.key)
		}
	}
}

// refresh renews the line's liveness, and wakes those that may have missed a hint. It runs again within
// store.Recheck, or just when another instance's waiter would lapse.
func (m *Manager) refresh(ln *line) {
	m.mu.Lock()
	ids := slices.Collect(maps.Keys(ln.ids))
	m.mu.Unlock()

	next := time.Now().Add(store.Recheck)
	for chunk := range slices.Chunk(ids, waitersPerRefresh) {
		call := ln.lock.call(refreshScript)
		call.Essential = true
		for _, id := range chunk {
			call.Args = append(call.Args, id)
		}
		reply, err := m.store.Run(m.life, call)
		if err != nil {
			// The waiters stay. If they lapse meanwhile, a later refresh sends each back to its old place.
			break
		}
		if lapse := time.Now().Add(reply.Duration(0)); lapse.Before(next) {
			next = lapse
		}
		for _, id := range reply.Texts(1) {
			m.store.Wake(id)
		}
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	if len(ln.ids) > 0 {
		ln.timer.Reset(max(time.Until(next), minRefreshGap))
	}
}
