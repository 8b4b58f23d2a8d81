package lockmgr

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/tenure-dev/tenure/internal/store"
)

const (
	announceEvery = 3 * time.Second
	announceFor   = 10 * time.Second
	maxPrefix     = 256
)

// Bridge makes each lease in the given namespaces also hold the Redis key PREFIX+name, as bsm/redislock would. Call it
// once, before any other method.
func (m *Manager) Bridge(ctx context.Context, keyLocks store.KeyLocks, prefixes map[string]string) error {
	bridges, err := parseBridges(prefixes)
	if err != nil || len(bridges) == 0 {
		return err
	}
	m.bridges, m.keyLocks = bridges, keyLocks
	var announced sync.WaitGroup
	for ns := range bridges {
		// Each partition has its own loop, so that one whose node is slow or down delays no other.
		for p := range store.Partition(store.Partitions) {
			announced.Add(1)
			m.background.Go(func() {
				ticker := time.NewTicker(announceEvery)
				defer ticker.Stop()
				m.announce(ctx, ns, p)
				announced.Done()
				for {
					select {
					case <-m.lifetime.Done():
						return
					case <-ticker.C:
						m.announce(m.lifetime, ns, p)
					}
				}
			})
		}
	}
	announced.Wait()
	return nil
}

// parseBridges refuses prefixes under which a lock's name could spell a key of Tenure's or of another namespace.
func parseBridges(prefixes map[string]string) (map[store.Namespace]string, error) {
	bridges := map[store.Namespace]string{}
	for name, prefix := range prefixes {
		ns, err := store.ParseNamespace(name)
		switch {
		case err != nil:
			return nil, fmt.Errorf("bridge %q: %w", name, err)
		case prefix == "" || len(prefix) > maxPrefix:
			return nil, fmt.Errorf("bridge %q: the prefix must be 1 to %d bytes", name, maxPrefix)
		case overlap(prefix, "tenure:"):
			return nil, fmt.Errorf("bridge %q: the prefix %q overlaps Tenure's own keys, which begin with %q", name, prefix, "tenure:")
		}
		for other, taken := range bridges {
			if overlap(prefix, taken) {
				return nil, fmt.Errorf("bridges %q and %q: the prefixes %q and %q overlap", name, other, prefix, taken)
			}
		}
		bridges[ns] = prefix
	}
	return bridges, nil
}

func overlap(a, b string) bool { return strings.HasPrefix(a, b) || strings.HasPrefix(b, a) }

// announce tells a partition of a namespace's bridge, so that the script that grants can itself refuse an instance that
// disagrees. An announcement that lapsed would allow two holders. So it is never refused for overload, and takes its turns
// beside its namespace's calls, not behind them. One that fails is made again at the next tick.
func (m *Manager) announce(ctx context.Context, ns store.Namespace, p store.Partition) {
	_, _ = m.store.Run(store.OnBehalfOf(ctx, ns+":bridge"), store.Call{
		Script: announceScript, Partition: p, Keys: []string{ns.In(p).Key(bridgesKind, "")},
		Args: []any{m.bridges[ns], announceFor.Milliseconds()}, Exempt: true,
	})
}
