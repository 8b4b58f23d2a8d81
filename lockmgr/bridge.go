package lockmgr

import (
	"context"
	"errors"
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
	m.announce(ctx)
	m.background.Go(func() {
		for {
			select {
			case <-m.lifetime.Done():
				return
			case <-time.After(announceEvery):
				m.announce(m.lifetime)
			}
		}
	})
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

// announce tells every partition of this instance's bridges, so that the script that grants can itself refuse an
// instance that disagrees. A partition that misses a round is told in the next.
//
// The announcements have a share of their own beside their namespace's. So they take no room from its calls, and its calls
// cannot crowd them out.
func (m *Manager) announce(ctx context.Context) {
	var rounds sync.WaitGroup
	for ns, prefix := range m.bridges {
		rounds.Go(func() {
			_ = store.ReadEach(store.OnBehalfOf(ctx, ns+":bridge"), store.Partitions, func(ctx context.Context, i int) error {
				p := store.Partition(i)
				_, err := m.store.Run(ctx, store.Call{
					Script: announceScript, Partition: p, Keys: []string{ns.In(p).Key(bridgesKind, "")},
					Args: []any{prefix, announceFor.Milliseconds()}, Essential: true,
				})
				if errors.Is(err, store.ErrOverloaded) {
					return err // ReadEach goes on with fewer at once.
				}
				return nil
			})
		})
	}
	rounds.Wait()
}
