package store

import (
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
)

// embedded is a Redis inside this process, for development and tests. It runs the same scripts as real Redis.
type embedded struct {
	server *miniredis.Miniredis

	mu  sync.Mutex
	now time.Time
}

func (s *Store) connectEmbedded() error {
	if s.minReplicas > 0 {
		return errors.New("the embedded store has no replicas: --min-replicas needs --redis")
	}
	server := miniredis.NewMiniRedis()
	// It listens on loopback, where other users of the machine could reach it.
	password := rand.Text()
	server.RequireAuth(password)
	if err := server.Start(); err != nil {
		return fmt.Errorf("starting the embedded store: %w", err)
	}
	s.config.Password = nil
	s.embedded = &embedded{server: server, now: time.Now()}
	s.useSingle(redis.NewClient(s.tune(&redis.Options{Addr: server.Addr(), Password: password})))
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
