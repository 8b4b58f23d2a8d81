package lockmgr

import (
	"container/heap"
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
	lock    lock
	waiters waiters
	timer   *time.Timer
}

// stand keeps a waiter alive in its queue until leave is called.
func (m *Manager) stand(l lock, id string, place int64) (leave func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	ln := m.lines[l.key]
	if ln == nil {
		ln = &line{lock: l}
		ln.timer = time.AfterFunc(store.Recheck, func() { m.refresh(ln) })
		m.lines[l.key] = ln
	}
	w := &waiter{id: id, place: place}
	heap.Push(&ln.waiters, w)
	m.waiters.Add(1)

	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.waiters.Add(-1)
		if heap.Remove(&ln.waiters, w.index); len(ln.waiters) == 0 {
			ln.timer.Stop()
			delete(m.lines, l.key)
		}
	}
}

// firstInLine is the earliest of this instance's waiters, if it could take the lock straight after a release. A bridged
// lock has its plain key to lose first.
func (m *Manager) firstInLine(l lock) (id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if ln := m.lines[l.key]; ln != nil && m.bridges[l.ns] == "" {
		return ln.waiters[0].id
	}
	return ""
}

// refresh renews the line's liveness, and wakes those that may have missed a hint. It runs again within
// store.Recheck, or just when another instance's waiter would lapse.
func (m *Manager) refresh(ln *line) {
	m.mu.Lock()
	ids := make([]string, len(ln.waiters))
	for i, w := range ln.waiters {
		ids[i] = w.id
	}
	m.mu.Unlock()
	// Two attempts at one request have the same id.
	slices.Sort(ids)
	ids = slices.Compact(ids)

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
	if len(ln.waiters) > 0 {
		ln.timer.Reset(max(time.Until(next), minRefreshGap))
	}
}

// waiter is one attempt in a line.
type waiter struct {
	id    string
	place int64
	index int // in waiters
}

// waiters is a heap, by place.
type waiters []*waiter

func (h *waiters) Len() int           { return len(*h) }
func (h *waiters) Less(i, j int) bool { return (*h)[i].place < (*h)[j].place }

func (h *waiters) Swap(i, j int) {
	list := *h
	list[i], list[j] = list[j], list[i]
	list[i].index, list[j].index = i, j
}

func (h *waiters) Push(w any) {
	w.(*waiter).index = len(*h)
	*h = append(*h, w.(*waiter))
}

func (h *waiters) Pop() any {
	last := len(*h) - 1
	w := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return w
}
