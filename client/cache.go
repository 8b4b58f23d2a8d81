package client

import (
	"cmp"
	"context"
	"errors"
	"time"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

// Errors of the cache.
var (
	// ErrCacheMiss means that the cache has no entry of that name and version.
	ErrCacheMiss = errors.New("tenure: not in the cache")
	// ErrCacheAbsent means that the source has no such thing. A loader returns it to make a negative entry, and reads of
	// that entry return it too.
	ErrCacheAbsent = errors.New("tenure: the source has no such value")
)

const (
	defaultAbsentTTL     = 30 * time.Second
	defaultCacheClaimTTL = 10 * time.Second
)

// CacheOptions says how an entry is kept. The zero value keeps it for about 5 min.
type CacheOptions struct {
	// TTL is how long it is fresh, up to 365 days. Up to a tenth is taken off at random. The default is 5 min.
	TTL time.Duration
	// ExactTTL takes nothing off.
	ExactTTL bool
	// StaleTTL is how long it is served after that, while one caller of [Client.Fetch] refreshes it. The default is 0.
	StaleTTL time.Duration
	// AbsentTTL is the TTL of a negative entry, which is never served stale. The default is 30 s, or TTL if that is less.
	AbsentTTL time.Duration
	// Version is the format of the value. To a reader that names another, the entry is a miss.
	Version uint32
	// ClaimTTL is how long other callers of [Client.Fetch] wait for a loader that has died: 100 ms to 24 h. A live one
	// can take any time. The default is 10 s.
	ClaimTTL time.Duration
}

// CacheEntry is a value as the cache has it.
type CacheEntry struct {
	Value []byte
	// Stale says that it is past its TTL, and within its StaleTTL.
	Stale bool
	// Remaining is how long it stays fresh.
	Remaining time.Duration
}

// GetCacheEntry reads an entry. The error is [ErrCacheMiss] if there is none, and [ErrCacheAbsent] for a negative one.
func (c *Client) GetCacheEntry(ctx context.Context, name string, version uint32) (CacheEntry, error) {
	reply, err := call(ctx, c, c.cache.GetCacheEntry, &tenurev1.GetCacheEntryRequest{Name: name, Version: version})
	if err != nil {
		return CacheEntry{}, err
	}
	entry := reply.GetEntry()
	value, err := cachedValue(entry)
	return CacheEntry{Value: value, Stale: entry.GetStale(), Remaining: entry.GetRemaining().AsDuration()}, err
}

// SetCacheEntry stores up to 1 MiB. No load that has already begun can replace it.
func (c *Client) SetCacheEntry(ctx context.Context, name string, value []byte, options CacheOptions) error {
	return c.setCacheEntry(ctx, name, options.content(value))
}

// SetCacheAbsent stores a negative entry.
func (c *Client) SetCacheAbsent(ctx context.Context, name string, options CacheOptions) error {
	return c.setCacheEntry(ctx, name, options.absence())
}

func (c *Client) setCacheEntry(ctx context.Context, name string, content *tenurev1.CacheContent) error {
	_, err := call(ctx, c, c.cache.SetCacheEntry, &tenurev1.SetCacheEntryRequest{Name: name, Content: content, RequestId: newRequestID()})
	return err
}

// DeleteCacheEntry removes an entry of any version. Call it after changing the source: no load that has already begun
// can bring the old value back.
func (c *Client) DeleteCacheEntry(ctx context.Context, name string) error {
	_, err := call(ctx, c, c.cache.DeleteCacheEntry, &tenurev1.DeleteCacheEntryRequest{Name: name})
	return err
}

func (o CacheOptions) content(value []byte) *tenurev1.CacheContent {
	return &tenurev1.CacheContent{Value: value, Version: o.Version, Ttl: optional(o.TTL), ExactTtl: o.ExactTTL, StaleTtl: optional(o.StaleTTL)}
}

func (o CacheOptions) absence() *tenurev1.CacheContent {
	ttl := cmp.Or(o.AbsentTTL, min(o.TTL, defaultAbsentTTL), defaultAbsentTTL)
	return &tenurev1.CacheContent{Absent: true, Version: o.Version, Ttl: optional(ttl), ExactTtl: o.ExactTTL}
}

func cachedValue(entry *tenurev1.CacheEntry) ([]byte, error) {
	switch {
	case entry == nil:
		return nil, ErrCacheMiss
	case entry.GetAbsent():
		return nil, ErrCacheAbsent
	}
	return entry.GetValue(), nil
}
