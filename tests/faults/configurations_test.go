package faults

import (
	"slices"
	"testing"

	"github.com/tenure-dev/tenure/tests/rig"
)

// configuration is a row of the failover table on one topology, with a fixed --min-replicas.
type configuration struct {
	row, topology string
	minReplicas   int
	start         func(*testing.T) *backend
	// The row claims to lose nothing through survives, or through commonFaults. It makes no such claim for forgets.
	survives, forgets []fault
}

func (c configuration) name() string { return c.row + " on " + c.topology }

var configurations = []configuration{
	{
		row: "every replica", topology: "Sentinel", minReplicas: 2, start: sentinel(rig.SentinelOptions{Replicas: 2}),
		survives: []fault{primaryKilled, primaryPaused, primaryCutOff, replicaKilled},
	},
	{
		row: "every replica", topology: "Cluster", minReplicas: 1, start: cluster(rig.ClusterOptions{Replicas: 1}),
		survives: []fault{primaryKilled, primaryPaused, primaryCutOff, replicaKilled, slotsMoved},
	},
	{
		row: "some replicas", topology: "Sentinel", minReplicas: 1, start: sentinel(rig.SentinelOptions{Replicas: 2}),
		survives: []fault{primaryKilled, replicaKilled},
		forgets:  []fault{primaryPaused, primaryCutOff},
	},
	{
		row: "some replicas", topology: "Cluster", minReplicas: 1, start: cluster(rig.ClusterOptions{Replicas: 2}),
		survives: []fault{primaryKilled, replicaKilled, slotsMoved},
		forgets:  []fault{primaryPaused, primaryCutOff},
	},
	{
		row: "no acknowledgement", topology: "Sentinel", start: sentinel(rig.SentinelOptions{Replicas: 2}),
		survives: []fault{replicaKilled},
		forgets:  []fault{primaryKilled, primaryPaused, primaryCutOff},
	},
	{
		row: "no acknowledgement", topology: "Cluster", start: cluster(rig.ClusterOptions{Replicas: 1}),
		survives: []fault{replicaKilled, slotsMoved},
		forgets:  []fault{primaryKilled, primaryPaused, primaryCutOff},
	},
	{
		row: "single durable node", topology: "one node", start: single(rig.RedisOptions{}),
		survives: slices.Concat([]fault{redisRestarted, redisPaused}, redisHop.faults()),
	},
	{
		row: "no acknowledgement", topology: "one node", start: single(rig.RedisOptions{Volatile: true}),
		survives: slices.Concat([]fault{redisPaused}, redisHop.faults()),
		forgets:  []fault{redisRestarted},
	},
}
