package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// hintChannel is where wake() in prelude.lua publishes. One plain channel has no subscription to race with, and
	// survives slot moves. Scripts publish only when somebody waits.
	hintChannel = "tenure:v1:wake"
	// Recheck is how often a waiting call looks at Redis unprompted, and so what a lost hint costs.
	Recheck = time.Second
)

// hints are this instance's listeners, by topic.
type hints struct {
	mu        sync.Mutex
	listeners map[string]*Listener // the first of each topic
	count     int
}

// Listener waits for hints on one topic. A hint promises nothing, and can be lost.
type Listener struct {
	store     *Store
	partition Partition
	topic     string
	// Under hints.mu. Most listeners never wait, so the channel is made by the first Wait.
	previous, next *Listener
	hintedEarly    bool
	hinted         chan struct{}
}

// Listen starts to collect hints. Call it before the script whose answer you will wait on, and Close it after.
func (s *Store) Listen(p Partition, topic string) (*Listener, error) {
	l := &Listener{store: s, partition: p, topic: topic}
	h := &s.hints
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.count >= s.config.MaxWaiters {
		return nil, fmt.Errorf("%w: %d calls are waiting", ErrOverloaded, h.count)
	}
	if l.next = h.listeners[topic]; l.next != nil {
		l.next.previous = l
	}
	h.listeners[topic] = l
	h.count++
	return l, nil
}

// Close must be called once.
func (l *Listener) Close() {
	h := &l.store.hints
	h.mu.Lock()
	defer h.mu.Unlock()
	if l.next != nil {
		l.next.previous = l.previous
	}
	switch {
	case l.previous != nil:
		l.previous.next = l.next
	case l.next != nil:
		h.listeners[l.topic] = l.next
	default:
		delete(h.listeners, l.topic)
	}
	h.count--
}

// Wait returns nil on a hint since the last Wait or after the limit, and otherwise ErrDraining or the context's error.
func (l *Listener) Wait(ctx context.Context, limit time.Duration) error {
	timer := time.NewTimer(limit)
	defer timer.Stop()
	select {
	case <-l.channel():
	case <-timer.C:
	case <-l.store.draining:
		return ErrDraining
	case <-ctx.Done():
	}
	return ctx.Err()
}

func (l *Listener) channel() <-chan struct{} {
	l.store.hints.mu.Lock()
	defer l.store.hints.mu.Unlock()
	if l.hinted == nil {
		if l.hinted = make(chan struct{}, 1); l.hintedEarly {
			signal(l.hinted)
		}
	}
	return l.hinted
}

func (l *Listener) hint() {
	l.store.hints.mu.Lock()
	defer l.store.hints.mu.Unlock()
	l.hintedEarly = true
	signal(l.hinted)
}

// Wake hints to this instance's listeners on a topic.
func (s *Store) Wake(topic string) { s.wake(topic, nil) }

func (s *Store) wake(topic string, from *node) {
	h := &s.hints
	h.mu.Lock()
	var listeners []*Listener
	for l := h.listeners[topic]; l != nil; l = l.next {
		listeners = append(listeners, l)
	}
	h.mu.Unlock()
	for _, l := range listeners {
		// A Cluster delivers each hint through every node. The copy that counts comes from the node that published it,
		// so that no shard's hints depend on another shard.
		if from == nil || from.serves(l.partition) {
			l.hint()
		}
	}
}

// receiveHints keeps a subscription open for as long as the node lives.
func (n *node) receiveHints() {
	for warned := false; n.life.Err() == nil; n.store.sleep(Recheck / 4) {
		if err := n.subscribe(); redis.IsPermissionError(err) && !warned {
			warned = true
			n.store.config.Logger.Warn("the Redis user may not subscribe, so waiters wake up to a second late",
				"channel", hintChannel, "error", err)
		}
	}
}

// subscribe passes hints on until the connection fails or stays silent after a ping.
func (n *node) subscribe() error {
	n.misled.Store(false)
	// Nothing interrupts the library during a handshake, so this limit also bounds Close.
	subscription := n.client.WithTimeout(min(n.store.config.Timeout, 2*Recheck)).Subscribe(n.life, hintChannel)
	hangUp := func() { _ = subscription.Close() }
	defer hangUp()
	defer context.AfterFunc(n.life, hangUp)()

	for pinged := false; !n.misled.Load(); {
		message, err := subscription.ReceiveTimeout(n.life, Recheck)
		if errors.Is(err, os.ErrDeadlineExceeded) && !pinged {
			pinged, err = true, subscription.Ping(n.life)
		} else {
			pinged = false
		}
		if err != nil {
			return err
		}
		if hint, ok := message.(*redis.Message); ok {
			n.store.wake(hint.Payload, n)
		}
	}
	return nil
}
