package store

import "sync"

// WakeChannel is where wake.lua publishes. There is one ordinary pub/sub channel for all topics, so that a waiter has no
// subscription of its own to set up, and so that wake-ups survive the move of a Cluster's slot.
const WakeChannel = "tenure:v1:wake"

// listeners are the calls of this instance that are in Await, in a linked list for each topic.
type listeners struct {
	mu    sync.Mutex
	first map[string]*listener // by topic
}

// listener is one call's interest in one topic, or one line's.
type listener struct {
	partition Partition
	topic     string
	// woken holds a token if a wake-up has come since the call last slept on this topic.
	woken chan struct{}
	// line, if there is one, gets the wake-ups in place of woken.
	line           *line
	previous, next *listener
}

func (ls *listeners) add(p Partition, topics []string) []listener { return ls.addFor(nil, p, topics) }

func (ls *listeners) addFor(ln *line, p Partition, topics []string) []listener {
	added := make([]listener, len(topics))
	for i, topic := range topics {
		added[i] = listener{partition: p, topic: topic, woken: make(chan struct{}, 1), line: ln}
	}
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for i := range added {
		l := &added[i]
		if l.next = ls.first[l.topic]; l.next != nil {
			l.next.previous = l
		}
		ls.first[l.topic] = l
	}
	return added
}

func (ls *listeners) remove(added []listener) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for i := range added {
		l := &added[i]
		if l.next != nil {
			l.next.previous = l.previous
		}
		switch {
		case l.previous != nil:
			l.previous.next = l.next
		case l.next != nil:
			ls.first[l.topic] = l.next
		default:
			delete(ls.first, l.topic)
		}
	}
}

func (ls *listeners) on(topic string) (found []*listener) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for l := ls.first[topic]; l != nil; l = l.next {
		found = append(found, l)
	}
	return found
}

// Wake makes this instance's calls that wait on a topic look at Redis again. It promises them nothing.
func (s *Store) Wake(topic string) { s.WakeIf(topic, func(Partition) bool { return true }) }

// WakeIf is Wake for the calls whose partition passes a test.
func (s *Store) WakeIf(topic string, test func(Partition) bool) {
	for _, l := range s.listeners.on(topic) {
		switch {
		case !test(l.partition):
		case l.line != nil:
			l.line.wakeUp()
		default:
			select {
			case l.woken <- struct{}{}:
			default:
			}
		}
	}
}
