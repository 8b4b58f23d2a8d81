package main

import (
	"context"
	"fmt"
	"time"

	"github.com/tenure-dev/tenure/client"
)

// lockGroup measures locks that nobody else wants. A cycle is a lock and an unlock.
func lockGroup() group {
	unbatched := deployment{config: client.Config{DisableBatching: true}}
	return group{
		scenarios: []scenario{{
			id: "spread", title: "256 callers, a lock each", unit: "cycles/s",
			contenders: []contender{
				{"tenure", "Tenure", cycles(manyCallers, tenureLocks(deployment{}))},
				{"tenure-unbatched", "Tenure, batching off", cycles(manyCallers, tenureLocks(unbatched))},
				{"etcd", "etcd, no fsync", cycles(manyCallers, etcdLocks(peerEtcdUnsynced))},
				{"redislock", "redislock", cycles(manyCallers, redislockLocks(time.Millisecond))},
				{"redislock-pipelined", "redislock on AutoPipeline", cycles(manyCallers, pipelinedRedislockLocks)},
				{"redsync", "redsync", cycles(manyCallers, redsyncLocks)},
				{"rueidislock", "rueidislock", cycles(manyCallers, rueidisLocks(unsynced, false))},
			},
		}, {
			id: "durable", title: "256 callers, a lock each, synced to disk", unit: "cycles/s",
			contenders: []contender{
				{"tenure", "Tenure, appendfsync always", cycles(manyCallers, tenureLocks(deployment{durability: synced}))},
				{"etcd", "etcd, fsync", cycles(manyCallers, etcdLocks(peerEtcd))},
				{"rueidislock", "rueidislock, appendfsync always", cycles(manyCallers, rueidisLocks(synced, false))},
			},
		}, {
			id: "single", title: "One caller", unit: "cycles/s",
			contenders: []contender{
				{"tenure", "Tenure", cycles(1, tenureLocks(deployment{}))},
				{"tenure-unbatched", "Tenure, batching off", cycles(1, tenureLocks(unbatched))},
				{"noop", "a server that does nothing", cycles(1, stubLocks(startNoop))},
				{"etcd", "etcd, no fsync", cycles(1, etcdLocks(peerEtcdUnsynced))},
				{"redislock", "redislock", cycles(1, redislockLocks(time.Millisecond))},
				{"redsync", "redsync", cycles(1, redsyncLocks)},
				{"rueidislock", "rueidislock", cycles(1, rueidisLocks(unsynced, false))},
			},
		}},
		goals: []goal{
			{id: "spread_vs_etcd", table: "spread", row: "tenure", against: []string{"etcd"}, atLeast: 5},
			{id: "spread_vs_redislock", table: "spread", row: "tenure", against: []string{"redislock"}, atLeast: 1.3},
			{id: "spread_vs_redislock_pipelined", table: "spread", row: "tenure", against: []string{"redislock-pipelined"}},
			{id: "spread_vs_redsync", table: "spread", row: "tenure", against: []string{"redsync"}},
			{id: "spread_vs_rueidislock", table: "spread", row: "tenure", against: []string{"rueidislock"}},
			{id: "spread_vs_unbatched", table: "spread", row: "tenure", against: []string{"tenure-unbatched"}},
			{id: "durable_vs_etcd", table: "durable", row: "tenure", against: []string{"etcd"}, atLeast: 3},
			{id: "single_vs_etcd", table: "single", row: "tenure", against: []string{"etcd"}, atLeast: 1.5},
		},
	}
}

// cycles gives each caller a lock of its own, and reports the time of a whole cycle.
func cycles(callers int, system lockSystem) starter {
	return func(l *lab) (trial, error) {
		newMutex, err := system(l)
		if err != nil {
			return nil, err
		}
		steps := make([]step, callers)
		for i := range steps {
			lock, err := newMutex(fmt.Sprintf("orders/%06d", i))
			if err != nil {
				return nil, err
			}
			steps[i] = timed(func(ctx context.Context) error {
				unlock, err := lock(ctx)
				if err != nil {
					return err
				}
				return unlock(ctx)
			})
		}
		return l.drive(steps), nil
	}
}
