package client

import (
	"bytes"
	"context"
	"errors"
	"sync"

	"github.com/tenure-dev/tenure/client/internal/retry"
)

// flights let one Fetch of an entry at a time talk to the servers for a whole process.
type flights struct {
	mu     sync.Mutex
	flying map[flightKey]*flight
}

type flightKey struct {
	name    string
	version uint32
}

// flight is one caller's fetch, which others wait for.
type flight struct {
	of     *flights
	key    flightKey
	landed chan struct{}
	once   sync.Once

	// These may be read once landed is closed.
	answered bool // false if the caller left or panicked
	value    []byte
	err      error
}

// share runs lead, or takes the outcome of another caller's.
//
// A flight that is under way when a caller arrives may have read its value before a delete that the caller knows of.
// So the caller lets it land, and takes a value only from a later one, which is usually a plain hit.
func (fs *flights) share(ctx context.Context, key flightKey, lead func(*flight) ([]byte, error)) ([]byte, error) {
	for late := true; ; late = false {
		f, mine := fs.join(key)
		if mine {
			return f.fly(ctx, lead)
		}
		select {
		case <-f.landed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if failed := f.err != nil && f.value == nil && !errors.Is(f.err, ErrCacheAbsent); f.answered && (failed || !late) {
			return bytes.Clone(f.value), f.err
		}
	}
}

func (fs *flights) join(key flightKey) (f *flight, mine bool) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if f := fs.flying[key]; f != nil {
		return f, false
	}
	if fs.flying == nil {
		fs.flying = map[flightKey]*flight{}
	}
	f = &flight{of: fs, key: key, landed: make(chan struct{})}
	fs.flying[key] = f
	return f, true
}

// fly runs lead on the caller's goroutine. The end of that caller's context, or its panic, is nobody else's answer.
func (f *flight) fly(ctx context.Context, lead func(*flight) ([]byte, error)) ([]byte, error) {
	defer f.land(false, nil, nil)
	value, err := lead(f)
	f.land(err == nil || retry.ContextErr(ctx) == nil, value, err)
	return value, err
}

// land lets the waiting callers go. Only the first call counts.
func (f *flight) land(answered bool, value []byte, err error) {
	f.once.Do(func() {
		f.answered, f.value, f.err = answered, bytes.Clone(value), err
		f.of.mu.Lock()
		delete(f.of.flying, f.key)
		f.of.mu.Unlock()
		close(f.landed)
	})
}
