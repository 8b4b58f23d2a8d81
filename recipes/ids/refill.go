package ids

import (
	"context"
	cryptorand "crypto/rand"
	"math/rand/v2"
	"time"

	"github.com/tenure-dev/tenure/internal/store"
)

const (
	// A pool with fewer than lowWater codes is offered refillSize more.
	lowWater, refillSize = 500, 1000
	// lockTTL is how long an instance that dies in a refill holds up the others.
	lockTTL = 2 * time.Second
)

// KeepFilled refills the pools that takes have left low, until ctx ends. Without it, takes would wait for refills.
func (m *Manager) KeepFilled(ctx context.Context) {
	for {
		select {
		case p := <-m.low:
			if _, err := m.refill(store.OnBehalfOf(ctx, p.ns), p); err != nil && ctx.Err() == nil {
				m.log.Warn("a pool of short codes was not refilled", "error", store.Detail(err))
			}
		case <-ctx.Done():
			return
		}
	}
}

// refillSoon may drop the request: the pool's next take makes it again.
func (m *Manager) refillSoon(p pool) {
	select {
	case m.low <- p:
	default:
	}
}

// refill reports false if another caller is refilling the pool. The lock only saves work: if it lapses, or is lost in a
// failover, codes are still unique, as refill.lua explains.
func (m *Manager) refill(ctx context.Context, p pool) (bool, error) {
	lock := p.key(refillLockKind)
	// A try that was given up halfway could leave the lock held by nobody.
	token, err := m.locks.TryLock(context.WithoutCancel(ctx), lock, lockTTL)
	if token == "" {
		return false, err
	}
	// If this fails, the lock lapses.
	defer func() { _ = m.locks.Unlock(context.WithoutCancel(ctx), lock, token) }()
	_, err = m.store.Run(ctx, store.Call{
		Script: refillScript, Partition: p.scope.Partition, Keys: p.keys(),
		Args: append([]any{lowWater, p.capacity()}, candidates(p.length)...), Work: store.Work{Steps: refillSize * 3 / 2},
	})
	return true, err
}

// candidates are uniform over the code space. ChaCha8 is a cryptographic generator, so some tell nothing of the others.
func candidates(length int) []any {
	var seed [32]byte
	_, _ = cryptorand.Read(seed[:]) // It never fails.
	random := rand.New(rand.NewChaCha8(seed))
	codes := make([]any, refillSize)
	for i := range codes {
		code := make([]byte, length)
		for j := range code {
			code[j] = alphabet[random.IntN(len(alphabet))]
		}
		codes[i] = code
	}
	return codes
}
