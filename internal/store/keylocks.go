package store

import (
	"context"
	"time"
)

// KeyLockTokenLength is the length of bsm/redislock's own tokens. It compares only a prefix, so all must be equally long.
const KeyLockTokenLength = 22

// KeyLocks are simple locks, each a key that holds a token, with no queue or fence. internal/bridge implements them.
type KeyLocks interface {
	// TryLock returns a new token, or "" if the key is taken.
	TryLock(ctx context.Context, key string, ttl time.Duration) (token string, err error)
	// Extend makes the key last for at least ttl, and reports whether it still held the token.
	Extend(ctx context.Context, key, token string, ttl time.Duration) (held bool, err error)
	// Unlock deletes the key if it holds the token.
	Unlock(ctx context.Context, key, token string) error
}
