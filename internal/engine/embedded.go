package engine

import (
	"crypto/rand"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/tenure-dev/tenure/internal/store"
)

// embedded is a Redis inside this process, for development and tests. It runs the same scripts as real Redis.
type embedded struct {
	server *miniredis.Miniredis

	mu  sync.Mutex
	now time.Time
}

func (e *Engine) useEmbedded() error {
	server := miniredis.NewMiniRedis()
	// It listens on loopback, where other users of the machine could reach it.
	password := rand.Text()
	server.RequireAuth(password)
	if err := server.Start(); err != nil {
		return fmt.Errorf("starting the embedded store: %w", err)
	}
	e.topology, e.directory, e.embedded = Embedded, fixedAddress(server.Addr()), &embedded{server: server, now: time.Now()}
	e.dialer = newDialer(redis.Options{Password: password}, e.config.Timeout, nil)
	return nil
}

// advance brings TIME and every TTL up to the present, and holds them there until release is called. A clock that
// ticked by itself could charge a new lease for time that passed before its grant, or expire a key inside a script.
func (e *embedded) advance() (release func()) {
	e.mu.Lock()
	elapsed := time.Since(e.now)
	e.now = e.now.Add(elapsed)
	e.server.SetTime(e.now)
	e.server.FastForward(elapsed)
	return e.mu.Unlock
}

// scan pages through the names in sorted order, because the embedded store's own SCAN gives every key at once.
func (e *embedded) scan(filter store.Filter, at *store.Cursor) []string {
	names := slices.DeleteFunc(filter.Names(e.server.Keys()), func(name string) bool { return name <= string(at.After) })
	slices.Sort(names)
	if at.Ended = len(names) <= store.ScanCount; !at.Ended {
		names, at.After = names[:store.ScanCount], []byte(names[store.ScanCount-1])
	}
	return names
}
