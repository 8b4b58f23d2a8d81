package store

import (
	"container/heap"
	"sync"
	"time"
)

// Line groups the calls of an instance that wait for the same thing, such as the idle workers of one queue. If one of
// them looks and finds nothing, so would the others. So a wake-up, a due time or the poll of each second gives only
// the first of them a turn, and that one says how many more should look. Redis's work then follows the number of
// instances and what there is to find, and not the number of calls.
type Line struct {
	// Name is the same for all the calls, and differs between namespaces, as a key does.
	Name string
	// Topics wake the line.
	Topics []string
	// Rotates sends a call to the back after each attempt, so that streams share the work. Otherwise the calls keep the
	// order in which they came.
	Rotates bool
}

// lines are those that have a call in them.
type lines struct {
	listeners *listeners

	mu     sync.Mutex
	byName map[string]*line
}

type line struct {
	Line
	all       *lines
	listeners []listener
	calls     int // guarded by all.mu

	mu         sync.Mutex
	sleepers   sleepers
	lastTicket uint64
	turns      int  // how many calls have one
	unclaimed  bool // there was a turn to give and nobody asleep, so the next call to sleep or look takes it
	timer      *time.Timer
	due        time.Time // when the timer fires
	closed     bool
}

// place is one call's part in a line. A call that has no line has a nil place, whose methods do nothing.
type place struct {
	line   *line
	ticket uint64 // the lowest is first
	index  int    // in line.sleepers, or -1
	// hasTurn says that the line relies on this call to look. It must finish an attempt, or else pass the turn on.
	hasTurn bool
	woken   chan struct{}
}

func (ls *lines) join(p Partition, of Line) *place {
	if of.Name == "" {
		return nil
	}
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l := ls.byName[of.Name]
	if l == nil {
		l = &line{Line: of, all: ls}
		l.listeners = ls.listeners.addFor(l, p, of.Topics)
		ls.byName[of.Name] = l
	}
	l.calls++
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lastTicket++
	return &place{line: l, ticket: l.lastTicket, index: -1, woken: make(chan struct{}, 1)}
}

func (p *place) leave() {
	if p == nil {
		return
	}
	l := p.line
	l.all.mu.Lock()
	defer l.all.mu.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	if p.endTurn() {
		l.giveTurn()
	}
	if l.calls--; l.calls == 0 {
		delete(l.all.byName, l.Name)
		l.all.listeners.remove(l.listeners)
		if l.closed = true; l.timer != nil {
			l.timer.Stop()
		}
	}
}

// beginAttempt takes a turn that nobody was there for, since this attempt will see whatever that was about.
func (p *place) beginAttempt() {
	if p == nil {
		return
	}
	l := p.line
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.unclaimed && !p.hasTurn {
		l.unclaimed, p.hasTurn = false, true
		l.turns++
	}
}

// endAttempt is for an attempt after which the call goes on waiting.
func (p *place) endAttempt(next Next) {
	if p == nil {
		return
	}
	l := p.line
	l.mu.Lock()
	defer l.mu.Unlock()
	if p.endTurn() && !next.inLine && (!next.counted || next.others > 0) {
		l.giveTurn()
	}
	l.giveTurns(next.others)
	if next.inLine {
		l.pollWithin(next.after)
	}
	if l.Rotates {
		l.lastTicket++
		p.ticket = l.lastTicket
	}
}

// wakeOthers is for a call's last attempt. It always passes its turn on, because a script that finds work or is not
// going to wait may not have asked for the next wake-up.
func (p *place) wakeOthers(others int) {
	if p == nil {
		return
	}
	p.line.mu.Lock()
	defer p.line.mu.Unlock()
	if p.endTurn() {
		p.line.giveTurn()
	}
	p.line.giveTurns(others)
}

// lieDown makes the call one that can be given a turn, until getUp. The channel tells it of one.
func (p *place) lieDown() <-chan struct{} {
	if p == nil {
		return nil
	}
	l := p.line
	l.mu.Lock()
	defer l.mu.Unlock()
	heap.Push(&l.sleepers, p)
	if l.unclaimed {
		l.unclaimed = false
		l.giveTurn()
	}
	return p.woken
}

func (p *place) getUp() (hasTurn bool) {
	if p == nil {
		return false
	}
	p.line.mu.Lock()
	defer p.line.mu.Unlock()
	if p.index >= 0 {
		heap.Remove(&p.line.sleepers, p.index)
	}
	select {
	case <-p.woken:
	default:
	}
	return p.hasTurn
}

func (l *line) wakeUp() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.giveTurn()
}

// poll sets the timer again at once, so that a call which is stuck in its attempt holds the others up for one Recheck.
func (l *line) poll() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed {
		l.giveTurn()
		l.due = time.Now().Add(Recheck)
		l.timer.Reset(Recheck)
	}
}

// The methods below need the line's mutex.

func (l *line) pollWithin(delay time.Duration) {
	switch due := time.Now().Add(delay); {
	case l.timer == nil:
		l.due, l.timer = due, time.AfterFunc(delay, l.poll)
	case due.Before(l.due):
		l.due = due
		l.timer.Reset(delay)
	}
}

// giveTurn makes sure that an attempt begins after this moment. One that is under way may have looked too early.
func (l *line) giveTurn() {
	if len(l.sleepers) == 0 {
		l.unclaimed = true
		return
	}
	first := heap.Pop(&l.sleepers).(*place)
	first.hasTurn = true
	l.turns++
	first.woken <- struct{}{}
}

// giveTurns wakes calls until that many have a turn. Those that have one already will take part of the same work.
func (l *line) giveTurns(count int) {
	for l.turns < count && !l.unclaimed {
		l.giveTurn()
	}
}

func (p *place) endTurn() (had bool) {
	if had, p.hasTurn = p.hasTurn, false; had {
		p.line.turns--
	}
	return had
}

// sleepers is a heap.Interface, with the lowest ticket first.
type sleepers []*place

func (s *sleepers) Len() int           { return len(*s) }
func (s *sleepers) Less(i, j int) bool { return (*s)[i].ticket < (*s)[j].ticket }

func (s *sleepers) Swap(i, j int) {
	all := *s
	all[i], all[j] = all[j], all[i]
	all[i].index, all[j].index = i, j
}

func (s *sleepers) Push(added any) {
	p := added.(*place)
	p.index, *s = len(*s), append(*s, p)
}

func (s *sleepers) Pop() any {
	all, last := *s, len(*s)-1
	p := all[last]
	p.index, all[last], *s = -1, nil, all[:last]
	return p
}
