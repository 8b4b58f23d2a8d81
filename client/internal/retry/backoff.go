package retry

import (
	"math/rand/v2"
	"time"
)

const (
	firstPause = 20 * time.Millisecond
	// MaxPause is the longest pause between two attempts, unless a server asks for more.
	MaxPause = time.Second
)

// Backoff gives pauses that double up to MaxPause. The zero value starts with the shortest.
type Backoff struct{ pause time.Duration }

// Next returns the next pause, with jitter.
func (b *Backoff) Next() time.Duration {
	b.pause = min(max(2*b.pause, firstPause), MaxPause)
	return Jitter(b.pause)
}

// After is Next for a failure with which the server asked for a delay. The pause comes on top of that delay and is of at
// least its order, or callers that were refused together would all return within a few milliseconds.
func (b *Backoff) After(delay time.Duration) time.Duration {
	b.pause = max(b.pause, delay/2)
	return delay + b.Next()
}

// Jitter picks from the upper half of d, so that callers that failed together do not return together.
func Jitter(d time.Duration) time.Duration { return d/2 + rand.N(d/2+1) }
