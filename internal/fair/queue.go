package fair

import "time"

// quantum is the work that an owner is allowed in each of its turns.
const quantum = 250 * time.Microsecond

// Queue gives its owners turns, in each of which they get the same amount of work done. So an item waits only for its
// owner's earlier items and for one turn of each other owner, however much those have queued. An owner whose item took
// more than a turn's work makes up for that by missing turns. This is known as deficit round robin.
//
// The zero value is an empty queue. It is not safe for concurrent use.
type Queue[T any] struct {
	lines map[string]*line[T] // by owner; none is empty
	// The lines form a ring, and the one after last has the turn.
	last *line[T]
	work time.Duration
}

// line is one owner's items, in order of arrival.
type line[T any] struct {
	owner  string
	items  []queued[T]
	credit time.Duration // what is left of its turn, or if negative, what it owes
	next   *line[T]
}

type queued[T any] struct {
	item T
	work time.Duration
}

// Push adds an item that is expected to take so much work, which must be above zero.
func (q *Queue[T]) Push(owner string, item T, work time.Duration) {
	l := q.lines[owner]
	if l == nil {
		l = &line[T]{owner: owner, credit: quantum}
		if q.lines == nil {
			q.lines = map[string]*line[T]{}
		}
		if q.lines[owner], l.next = l, l; q.last != nil {
			l.next, q.last.next = q.last.next, l
		}
		q.last = l
	}
	l.items = append(l.items, queued[T]{item, work})
	q.work += work
}

// Pop takes the next item out of a queue that is not empty.
func (q *Queue[T]) Pop() T {
	l := q.last.next
	for ; l.credit <= 0; l = l.next {
		l.credit += quantum
		q.last = l
	}
	first := l.items[0]
	l.items[0] = queued[T]{}
	l.items, l.credit, q.work = l.items[1:], l.credit-first.work, q.work-first.work
	if len(l.items) == 0 {
		delete(q.lines, l.owner)
		if q.last.next = l.next; q.last == l {
			q.last = nil
		}
	}
	return first.item
}

// Work is that of all the items. It is zero for an empty queue.
func (q *Queue[T]) Work() time.Duration { return q.work }
