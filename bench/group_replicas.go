package main

// replicaGroup measures the wait for a replica. The rows of each table have the same replicas, so they differ in nothing else.
func replicaGroup() group {
	var g group
	add := func(id, title string, callers int) {
		g.scenarios = append(g.scenarios, scenario{
			id: id, title: title, unit: "cycles/s", brief: true,
			contenders: []contender{
				{"min-0", "Tenure, --min-replicas 0", cycles(callers, replicatedLocks("0"))},
				{"min-1", "Tenure, --min-replicas 1", cycles(callers, replicatedLocks("1"))},
			},
		})
		g.goals = append(g.goals, goal{id: id + "_1_vs_0", table: id, row: "min-1", against: []string{"min-0"}})
	}
	add("replicas", "256 callers, a lock each, Redis with a replica", manyCallers)
	add("replicas_single", "One caller, Redis with a replica", 1)

	g.scenarios = append(g.scenarios, scenario{
		id: "in_sync", title: "256 callers, a lock each, synced to disk on a primary and two replicas under Sentinel", unit: "cycles/s",
		contenders: []contender{
			{"in-sync", "Tenure, the default", cycles(manyCallers, sentinelLocks())},
			{"fixed", "Tenure, --min-replicas 2", cycles(manyCallers, sentinelLocks("--min-replicas", "2"))},
		},
	})
	g.goals = append(g.goals, goal{id: "in_sync_vs_fixed", table: "in_sync", row: "in-sync", against: []string{"fixed"}, atLeast: 0.95})
	return g
}

func sentinelLocks(flags ...string) lockSystem {
	return func(l *lab) (locker, error) {
		primary, err := l.startReplicated(synced, 2)
		if err != nil {
			return nil, err
		}
		url, err := l.startSentinels(primary)
		if err != nil {
			return nil, err
		}
		c, err := deployment{durability: synced, flags: flags}.startOn(l, url)
		return sdkLocker(c), err
	}
}

func replicatedLocks(minReplicas string) lockSystem {
	return func(l *lab) (locker, error) {
		primary, err := l.startReplicated(unsynced, 1)
		if err != nil {
			return nil, err
		}
		c, err := deployment{flags: []string{"--min-replicas", minReplicas}}.startOn(l, "redis://"+primary)
		return sdkLocker(c), err
	}
}
