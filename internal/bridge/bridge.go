// Package bridge takes locks as bsm/redislock does: a key that holds a random token, with a TTL.
//
// A bridged namespace holds such a key beside each lease, so that programs which still use that library are kept out.
// The pools of short codes use one to avoid refilling twice. No other package imports the library.
package bridge

import (
	"context"
	"embed"
	"errors"
	"time"

	"github.com/bsm/redislock"
	"github.com/redis/go-redis/v9"

	"github.com/tenure-dev/tenure/internal/store"
)

//go:embed extend.lua
var sources embed.FS

var extendScript = store.LoadScript(sources, "extend.lua")

// Locks implements store.KeyLocks.
type Locks struct{ store *store.Store }

// New makes Locks that travel to Redis with the store's other calls.
func New(s *store.Store) Locks { return Locks{s} }

// TryLock implements store.KeyLocks.
func (l Locks) TryLock(ctx context.Context, key string, ttl time.Duration) (token string, err error) {
	token = store.NewSecret()[:store.KeyLockTokenLength]
	_, err = redislock.Obtain(ctx, scripter{ctx: ctx, store: l.store}, key, ttl, &redislock.Options{Token: token})
	switch {
	case err == nil:
		return token, nil
	case errors.Is(err, redislock.ErrNotObtained):
		return "", nil
	}
	return "", err
}

// Extend implements store.KeyLocks.
func (l Locks) Extend(ctx context.Context, key, token string, ttl time.Duration) (held bool, err error) {
	reply, err := l.store.RunForeign(ctx, extendScript, key, token, ttl.Milliseconds())
	return reply == int64(1), err
}

// Unlock implements store.KeyLocks.
func (l Locks) Unlock(ctx context.Context, key, token string) error {
	_, err := l.Extend(ctx, key, token, 0)
	return err
}

// scripter runs the library's script through the store. A resend is harmless, because the script recognises its token.
type scripter struct {
	redis.Scripter // nil: Obtain calls only the two methods below
	// ctx is the caller's. The one that the library passes would end with the lock's TTL.
	ctx   context.Context
	store *store.Store
}

// EvalSha makes the library call Eval with the source. The engine then sends the hash where that will do.
func (s scripter) EvalSha(context.Context, string, []string, ...any) *redis.Cmd {
	return redis.NewCmdResult(nil, redis.ErrNoScript)
}

func (s scripter) Eval(_ context.Context, source string, keys []string, args ...any) *redis.Cmd {
	reply, err := s.store.RunForeign(s.ctx, store.ForeignScript(source), keys[0], args...)
	if reply == nil && err == nil {
		err = redis.Nil
	}
	return redis.NewCmdResult(reply, err)
}
