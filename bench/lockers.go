package main

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"time"

	"github.com/bsm/redislock"
	"github.com/go-redsync/redsync/v4"
	redsyncdriver "github.com/go-redsync/redsync/v4/redis/rueidis"
	"github.com/redis/rueidis"
	"github.com/redis/rueidis/rueidiscompat"
	"github.com/redis/rueidis/rueidislock"
	etcd "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
	"go.uber.org/zap"

	"github.com/tenure-dev/tenure/client"
)

// leaseTTL is Tenure's default, given to every peer.
const leaseTTL = 30 * time.Second

var errNotHeld = errors.New("the lock was no longer held at its release")

// mutex is one caller's way to one lock. It waits for the lock, and returns what releases it.
type mutex func(context.Context) (unlock func(context.Context) error, err error)

// locker makes mutexes that share one client, as the goroutines of a service do.
type locker func(name string) (mutex, error)

// lockSystem starts the servers of one way to lock.
type lockSystem func(*lab) (locker, error)

func tenureLocks(d deployment) lockSystem {
	return func(l *lab) (locker, error) {
		c, err := d.start(l)
		return sdkLocker(c), err
	}
}

func sdkLocker(c *client.Client) locker {
	return func(name string) (mutex, error) {
		return func(ctx context.Context) (func(context.Context) error, error) {
			lease, err := c.Lock(ctx, name, client.LockOptions{})
			if err != nil {
				return nil, err
			}
			return lease.Unlock, nil
		}, nil
	}
}

// etcdLocks gives each caller a session, made before the run: mutexes of one session do not exclude each other.
func etcdLocks(kind string) lockSystem {
	return func(l *lab) (locker, error) {
		addr, err := l.startPeer(kind)
		if err != nil {
			return nil, err
		}
		c, err := etcd.New(etcd.Config{Endpoints: []string{addr}, Context: l.ctx, Logger: zap.NewNop()})
		if err != nil {
			return nil, err
		}
		l.onClose(func() { _ = c.Close() })
		return func(name string) (mutex, error) {
			session, err := concurrency.NewSession(c, concurrency.WithTTL(int(leaseTTL.Seconds())))
			if err != nil {
				return nil, err
			}
			m := concurrency.NewMutex(session, name)
			return func(ctx context.Context) (func(context.Context) error, error) { return m.Unlock, m.Lock(ctx) }, nil
		}, nil
	}
}

// redislockLocks polls a held lock at the given interval.
func redislockLocks(poll time.Duration) lockSystem {
	return func(l *lab) (locker, error) {
		addr, err := l.startRedis(unsynced)
		if err != nil {
			return nil, err
		}
		return redislockLocker(l.goRedis(addr), poll), nil
	}
}

// pipelinedRedislockLocks puts the library on go-redis's experimental AutoPipeline.
func pipelinedRedislockLocks(l *lab) (locker, error) {
	addr, err := l.startRedis(unsynced)
	if err != nil {
		return nil, err
	}
	pipeline, err := l.goRedis(addr).AutoPipeline()
	return redislockLocker(pipeline, time.Millisecond), err
}

func redislockLocker(c redislock.RedisClient, poll time.Duration) locker {
	locks := redislock.New(c)
	options := &redislock.Options{RetryStrategy: redislock.LinearBackoff(poll)}
	return func(name string) (mutex, error) {
		return func(ctx context.Context) (func(context.Context) error, error) {
			lock, err := locks.Obtain(ctx, name, leaseTTL, options)
			if err != nil {
				return nil, err
			}
			return lock.Release, nil
		}, nil
	}
}

// redsyncLocks uses the driver that pipelines, and polls every 1 to 10 ms where the default is 50 to 250.
func redsyncLocks(l *lab) (locker, error) {
	c, err := l.startRueidis(unsynced)
	if err != nil {
		return nil, err
	}
	locks := redsync.New(redsyncdriver.NewPool(rueidiscompat.NewAdapter(c)))
	delay := func(int) time.Duration { return time.Millisecond + rand.N(9*time.Millisecond) }
	return func(name string) (mutex, error) {
		m := locks.NewMutex(name, redsync.WithExpiry(leaseTTL), redsync.WithTries(math.MaxInt), redsync.WithRetryDelayFunc(delay))
		unlock := func(ctx context.Context) error {
			held, err := m.UnlockContext(ctx)
			if err == nil && !held {
				return errNotHeld
			}
			return err
		}
		return func(ctx context.Context) (func(context.Context) error, error) { return unlock, m.LockContext(ctx) }, nil
	}, nil
}

// rueidisLocks has the settings that the library's README gives for one Redis. Under contention it does without
// NoLoopTracking: Redis then tells a client nothing of its own releases, and a waiter can miss its turn and hang.
func rueidisLocks(d durability, contended bool) lockSystem {
	return func(l *lab) (locker, error) {
		addr, err := l.startRedis(d)
		if err != nil {
			return nil, err
		}
		locks, err := rueidislock.NewLocker(rueidislock.LockerOption{
			ClientOption: rueidis.ClientOption{InitAddress: []string{addr}},
			KeyMajority:  1, NoLoopTracking: !contended, KeyValidity: leaseTTL,
			// This limits one attempt. The default of 20 ms would take a busy Redis for a held lock.
			TryNextAfter: leaseTTL / 2,
		})
		if err != nil {
			return nil, err
		}
		l.onClose(locks.Close)
		return func(name string) (mutex, error) {
			if contended {
				return restarting(rueidisMutex(locks, name)), nil
			}
			return rueidisMutex(locks, name), nil
		}, nil
	}
}

func rueidisMutex(locks rueidislock.Locker, name string) mutex {
	return func(ctx context.Context) (func(context.Context) error, error) {
		held, release, err := locks.WithContext(ctx, name)
		return func(context.Context) error {
			defer release() // which waits for Redis's answer
			if held.Err() != nil {
				return errNotHeld
			}
			return nil
		}, err
	}
}

// strandedAfter is several times the longest wait in a run.
const strandedAfter = 5 * time.Second

// restarting begins a wait again once it has lasted strandedAfter. rueidislock can count a failed attempt as a release,
// and then no longer wakes those who wait.
func restarting(lock mutex) mutex {
	return func(ctx context.Context) (func(context.Context) error, error) {
		for {
			attempt, cancel := context.WithCancel(ctx)
			timer := time.AfterFunc(strandedAfter, cancel)
			unlock, err := lock(attempt)
			inTime := timer.Stop()
			if err == nil && inTime {
				return func(ctx context.Context) error {
					defer cancel()
					return unlock(ctx)
				}, nil
			}
			if cancel(); inTime {
				return nil, err
			}
		}
	}
}
