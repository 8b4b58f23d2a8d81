package main

// replicaGroup measures the wait for a replica. Both rows have one, so they differ in nothing else.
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
	return g
}

func replicatedLocks(minReplicas string) lockSystem {
	return func(l *lab) (locker, error) {
		primary, err := l.startReplicated()
		if err != nil {
			return nil, err
		}
		c, err := deployment{flags: []string{"--min-replicas", minReplicas}}.startOn(l, primary)
		return sdkLocker(c), err
	}
}
