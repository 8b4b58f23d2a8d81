package main

import (
	"context"
	"errors"
	"runtime"
	"sync/atomic"
	"time"
)

const (
	hotCallers = 64
	hotLock    = "orders/hot"
)

var errOverlap = errors.New("two callers held the lock at once")

// hotGroup measures one lock that every caller wants. The times are waits for the lock.
func hotGroup() group {
	// Yielding gives a second holder its chance to be seen.
	yield, work := runtime.Gosched, func() { time.Sleep(time.Millisecond) }
	libraries := []string{"redislock-1ms", "redislock-10ms", "redsync", "rueidislock"}
	return group{
		scenarios: []scenario{
			{id: "hot", title: "64 callers, one lock", unit: "hand-offs/s", contenders: hotContenders(yield)},
			{id: "held", title: "64 callers, one lock held for 1 ms", unit: "hand-offs/s", brief: true, contenders: hotContenders(work)},
		},
		goals: []goal{
			{id: "hot_vs_etcd", table: "hot", row: "tenure", against: []string{"etcd"}, atLeast: 4},
			{id: "hot_p99_vs_best_library", table: "hot", row: "tenure", against: libraries, measure: p99, atMost: 0.25},
			{id: "hot_max_vs_best_library", table: "hot", row: "tenure", against: libraries, measure: longest},
			{id: "held_p99_vs_best_library", table: "held", row: "tenure", against: libraries, measure: p99},
		},
	}
}

func hotContenders(hold func()) []contender {
	return []contender{
		{"tenure", "Tenure", contend(tenureLocks(deployment{}), hold)},
		{"etcd", "etcd, no fsync", contend(etcdLocks(peerEtcdUnsynced), hold)},
		{"redislock-1ms", "redislock, polls at 1 ms", contend(redislockLocks(time.Millisecond), hold)},
		{"redislock-10ms", "redislock, polls at 10 ms", contend(redislockLocks(10*time.Millisecond), hold)},
		{"redsync", "redsync, polls at 1 to 10 ms", contend(redsyncLocks, hold)},
		{"rueidislock", "rueidislock", contend(rueidisLocks(unsynced, true), hold)},
	}
}

func contend(system lockSystem, hold func()) starter {
	return func(l *lab) (trial, error) {
		newMutex, err := system(l)
		if err != nil {
			return nil, err
		}
		steps, err := rivals(newMutex, hotCallers, hold)
		return l.drive(steps), err
	}
}

// rivals makes the steps of callers that want the same lock. A step fails if it finds another inside.
func rivals(newMutex locker, callers int, hold func()) ([]step, error) {
	var inside atomic.Int32
	steps := make([]step, callers)
	for i := range steps {
		lock, err := newMutex(hotLock)
		if err != nil {
			return nil, err
		}
		steps[i] = func(ctx context.Context) (time.Duration, error) {
			began := time.Now()
			unlock, err := lock(ctx)
			if err != nil {
				return 0, err
			}
			waited := time.Since(began)
			if inside.Add(1) != 1 {
				err = errOverlap
			}
			hold()
			inside.Add(-1)
			return waited, errors.Join(err, unlock(ctx))
		}
	}
	return steps, nil
}
