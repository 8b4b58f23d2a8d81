// Package doctor reads a Redis deployment, and says what Tenure can promise on it and what should change.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tenure-dev/tenure/internal/engine"
	"github.com/tenure-dev/tenure/internal/store"
)

// The rows of the failover table in docs/guarantees.md.
const (
	rowSingleDurable = "single durable node"
	rowEveryReplica  = "every replica"
	rowSomeReplicas  = "some replicas"
	rowNoAck         = "no acknowledgement"
)

// Diagnosis says what Tenure can promise on one Redis deployment.
type Diagnosis struct {
	// Topology is "standalone", "Sentinel" or "Cluster".
	Topology string `json:"topology"`
	// Row is the row of the failover table: "single durable node", "every replica", "some replicas" or
	// "no acknowledgement". For a Cluster it is that of the weakest shard.
	Row        string      `json:"row"`
	Nodes      []RedisNode `json:"nodes"`
	Guarantees []Guarantee `json:"guarantees"`
	// Problems keep a server from starting, fail its calls, or break its promises without any failure of Redis.
	Problems []Finding `json:"problems"`
	// Warnings weaken a promise, or could not be checked.
	Warnings []Finding `json:"warnings"`
}

// RedisNode is one Redis process. What it would not tell is empty.
type RedisNode struct {
	Address string `json:"address"`
	// Role is "primary" or "replica".
	Role      string `json:"role"`
	Reachable bool   `json:"reachable"`
	Version   string `json:"version"`
	Eviction  string `json:"eviction"`
	// Persistence is "appendfsync" and its value, "appendonly yes" if that value is hidden, or "appendonly no".
	Persistence string `json:"persistence"`
	// ClockOffset is how many seconds its clock is ahead of this machine's.
	ClockOffset *float64 `json:"clock_offset_seconds"`
}

// Guarantee is a promise, and whether the deployment is known to keep it.
type Guarantee struct {
	// Name is "restart", "killed_primary", "paused_primary", "full_memory" or "rising_fences".
	Name    string `json:"name"`
	Promise string `json:"promise"`
	Holds   bool   `json:"holds"`
}

// Finding is something to change.
type Finding struct {
	What string `json:"what"`
	Fix  string `json:"fix"`
}

// Settings are the operator's choices by which a deployment is judged.
type Settings struct {
	// MinReplicas is nil if the operator has not chosen.
	MinReplicas   *int
	AllowEviction bool
}

func (s Settings) minReplicas() int { return *cmp.Or(s.MinReplicas, new(0)) }

// Diagnose reads a deployment, and judges it for servers that have these settings. It changes nothing.
func Diagnose(ctx context.Context, e *engine.Engine, settings Settings) (*Diagnosis, error) {
	if e.Topology() == engine.Embedded {
		return nil, errors.New("the embedded store is no deployment: name a Redis with --redis")
	}
	s, err := takeSurvey(ctx, e, neededCommands(e.Topology(), settings))
	if err != nil {
		return nil, fmt.Errorf("cannot inspect Redis: %s", store.Detail(err))
	}
	return judge(s, settings), nil
}

// doctor gathers a Diagnosis.
type doctor struct {
	Diagnosis
	config      Settings
	minReplicas int
}

func judge(s survey, config Settings) *Diagnosis {
	d := &doctor{config: config, minReplicas: config.minReplicas()}
	d.Topology, d.Problems, d.Warnings = string(s.topology), []Finding{}, []Finding{}
	d.Row = d.row(s.shards)
	d.Guarantees = d.guarantees(s.shards)
	for _, sh := range s.shards {
		d.Nodes = append(d.Nodes, describeNode(sh.primary, "primary"))
		for _, replica := range sh.replicas {
			d.Nodes = append(d.Nodes, describeNode(replica, "replica"))
		}
		d.checkShard(sh)
		d.checkShardClock(sh.primary, s.shards[0].primary)
	}
	return &d.Diagnosis
}

func (d *doctor) row(shards []shard) string {
	switch {
	case d.minReplicas > 0 && every(shards, d.waitsForAll):
		return rowEveryReplica
	case d.minReplicas > 0:
		return rowSomeReplicas
	case every(shards, d.waitsForAll) && everyMember(shards, durable):
		return rowSingleDurable
	}
	return rowNoAck
}

func (d *doctor) waitsForAll(sh shard) bool {
	return !sh.countUnknown && len(sh.replicas) <= d.minReplicas
}

// promotesFreshest reports whether a failover picks a replica that acknowledged. A sentinel goes by priority first.
func (d *doctor) promotesFreshest(sh shard) bool {
	priorities := map[string]bool{}
	for _, replica := range sh.replicas {
		priorities[replica.priority] = true
	}
	delete(priorities, "")
	return d.Topology == "Cluster" || d.waitsForAll(sh) || len(priorities) < 2
}

func (d *doctor) guarantees(shards []shard) []Guarantee {
	const kept = "Acknowledged writes survive "
	list := []Guarantee{{"restart", kept + "a crash and restart", d.Row != rowNoAck && everyMember(shards, durable)}}
	// With no replica there is no failover to survive.
	if d.minReplicas > 0 || !every(shards, d.waitsForAll) {
		list = append(list,
			Guarantee{"killed_primary", kept + "the failover of a killed primary", d.minReplicas > 0 && every(shards, d.promotesFreshest)},
			Guarantee{"paused_primary", kept + "the failover of a paused or cut-off primary", d.Row == rowEveryReplica})
	}
	return append(list,
		Guarantee{"full_memory", "Live records survive full memory", everyMember(shards, neverEvicts)},
		Guarantee{"rising_fences", "Fences rise even after data is lost", every(shards, clocksAgree)})
}

func durable(m member) bool {
	return m.appendOnly == "yes" && m.appendFsync == "always" && !m.pausesFsync
}

func neverEvicts(m member) bool { return m.eviction == "noeviction" }

// clockTolerance is far less than a failover takes, so a successor's clock has passed the last fence by then.
const clockTolerance = 100 * time.Millisecond

func clocksAgree(sh shard) bool {
	return every(sh.members(), func(m member) bool { return m.offsetError > 0 && clockGap(m, sh.primary) == 0 })
}

// clockGap is how far a's clock is ahead of b's, or 0 unless that is certainly more than the tolerance.
func clockGap(a, b member) time.Duration {
	gap := a.offset - b.offset
	if a.offsetError == 0 || b.offsetError == 0 || gap.Abs() <= clockTolerance+a.offsetError+b.offsetError {
		return 0
	}
	return gap.Round(time.Millisecond)
}

func every[T any](items []T, ok func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !ok(item) })
}

func everyMember(shards []shard, ok func(member) bool) bool {
	return every(shards, func(sh shard) bool { return every(sh.members(), ok) })
}

func describeNode(m member, role string) RedisNode {
	node := RedisNode{Address: m.address, Role: role, Reachable: m.err == nil, Eviction: m.eviction}
	if m.isReplica {
		node.Role = "replica"
	}
	if m.version != "" {
		node.Version = m.product + " " + m.version
	}
	if m.appendOnly == "yes" && m.appendFsync != "" {
		node.Persistence = "appendfsync " + m.appendFsync
	} else if m.appendOnly != "" {
		node.Persistence = "appendonly " + m.appendOnly
	}
	if m.offsetError > 0 {
		node.ClockOffset = new(m.offset.Round(time.Microsecond).Seconds())
	}
	return node
}
