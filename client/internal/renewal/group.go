// Package renewal keeps leases and claims alive, and ends the work's context before anybody else could be given them.
package renewal

import (
	"sync"

	"github.com/tenure-dev/tenure/client/internal/retry"
)

// Group holds the keepers of one client, so that closing the client can end them all.
type Group struct {
	retries  retry.Policy
	inFlight sync.WaitGroup // the renewals that have been sent

	mu      sync.Mutex
	keepers map[*Keeper]struct{}
	closed  error // the cause that Close was given
}

// NewGroup returns a group without keepers.
func NewGroup(retries retry.Policy) *Group {
	return &Group{retries: retries, keepers: map[*Keeper]struct{}{}}
}

// Close ends every keeper with the given cause, and refuses new ones. It returns when no renewal is in flight.
func (g *Group) Close(cause error) {
	g.mu.Lock()
	keepers := g.keepers
	g.closed, g.keepers = cause, nil
	g.mu.Unlock()
	for k := range keepers {
		_ = k.end(cause)
	}
	g.inFlight.Wait()
}

func (g *Group) add(k *Keeper) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed == nil {
		g.keepers[k] = struct{}{}
	}
	return g.closed
}

func (g *Group) remove(k *Keeper) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.keepers, k)
}
