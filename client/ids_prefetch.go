package client

import (
	"context"
	"sync"
	"time"

	"github.com/tenure-dev/tenure/client/internal/retry"
)

// prefetcher hands out the items of blocks in order, and fetches another block whenever less than one is in hand. It
// has a goroutine only during a fetch, and only one, so blocks arrive in the order in which they were issued.
type prefetcher[Item any] struct {
	client *Client
	fetch  func(context.Context) ([]Item, error)

	mu        sync.Mutex
	items     []Item
	blockSize int
	running   *prefetch
	failedAt  time.Time
}

// prefetch is one fetch. Its err is set before done is closed.
type prefetch struct {
	done chan struct{}
	err  error
}

func (p *prefetcher[Item]) next(ctx context.Context) (Item, error) {
	var none Item
	for {
		if err := ctx.Err(); err != nil {
			return none, err
		}
		if p.client.open.Err() != nil {
			return none, ErrClosed
		}
		item, awaited := p.take()
		if awaited == nil {
			return item, nil
		}
		select {
		case <-awaited.done:
			if awaited.err != nil && p.client.open.Err() == nil {
				return none, awaited.err
			}
		case <-ctx.Done():
		case <-p.client.open.Done():
		}
	}
}

// take returns an item, or else the fetch to wait for.
func (p *prefetcher[Item]) take() (item Item, awaited *prefetch) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.items) == 0 {
		return item, p.start()
	}
	item, p.items = p.items[0], p.items[1:]
	// A refusal comes back at once, and would otherwise cost a call for each item in hand.
	if len(p.items) < p.blockSize && time.Since(p.failedAt) > retry.MaxPause {
		p.start()
	}
	return item, nil
}

// start returns the fetch under way, and begins one if there is none. Once Close has begun, that one never ends.
func (p *prefetcher[Item]) start() *prefetch {
	if p.running == nil {
		p.running = &prefetch{done: make(chan struct{})}
		if p.client.enter() {
			go p.run(p.running)
		}
	}
	return p.running
}

// run belongs to no caller, so that one who gives up does not end the fetch for the others.
func (p *prefetcher[Item]) run(f *prefetch) {
	defer p.client.background.Done()
	block, err := p.fetch(p.client.open)
	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil {
		p.failedAt = time.Now()
	} else {
		p.items, p.blockSize, p.failedAt = append(p.items, block...), len(block), time.Time{}
	}
	p.running, f.err = nil, err
	close(f.done)
}
