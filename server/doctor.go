package server

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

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

// Diagnose reads a deployment, and judges it for servers that are started with the same config. It changes nothing.
func Diagnose(ctx context.Context, config RedisConfig) (*Diagnosis, error) {
	storeConfig, err := config.storeConfig(slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	// A missing choice is a finding here, and no reason to refuse.
	storeConfig.MinReplicas = cmp.Or(config.MinReplicas, new(0))
	s, err := store.Connect(storeConfig)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	survey, err := s.Inspect(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot inspect Redis: %s", store.Detail(err))
	}
	return judge(survey, config), nil
}

// doctor gathers a Diagnosis.
type doctor struct {
	Diagnosis
	config      RedisConfig
	minReplicas int
}

func judge(survey store.Survey, config RedisConfig) *Diagnosis {
	d := &doctor{config: config, minReplicas: *cmp.Or(config.MinReplicas, new(0))}
	d.Topology, d.Problems, d.Warnings = survey.Topology, []Finding{}, []Finding{}
	d.Row = d.row(survey.Groups)
	d.Guarantees = d.guarantees(survey.Groups)
	for _, g := range survey.Groups {
		d.Nodes = append(d.Nodes, describeNode(g.Primary, "primary"))
		for _, replica := range g.Replicas {
			d.Nodes = append(d.Nodes, describeNode(replica, "replica"))
		}
		d.checkGroup(g)
		d.checkShardClock(g.Primary, survey.Groups[0].Primary)
	}
	return &d.Diagnosis
}

func (d *doctor) row(groups []store.Group) string {
	switch {
	case d.minReplicas > 0 && every(groups, d.waitsForAll):
		return rowEveryReplica
	case d.minReplicas > 0:
		return rowSomeReplicas
	case every(groups, d.waitsForAll) && everyMember(groups, durable):
		return rowSingleDurable
	}
	return rowNoAck
}

func (d *doctor) waitsForAll(g store.Group) bool {
	return !g.CountUnknown && len(g.Replicas) <= d.minReplicas
}

// promotesFreshest reports whether a failover picks a replica that acknowledged. A sentinel goes by priority first.
func (d *doctor) promotesFreshest(g store.Group) bool {
	priorities := map[string]bool{}
	for _, replica := range g.Replicas {
		priorities[replica.Priority] = true
	}
	delete(priorities, "")
	return d.Topology == "Cluster" || d.waitsForAll(g) || len(priorities) < 2
}

func (d *doctor) guarantees(groups []store.Group) []Guarantee {
	const kept = "Acknowledged writes survive "
	list := []Guarantee{{"restart", kept + "a crash and restart", d.Row != rowNoAck && everyMember(groups, durable)}}
	// With no replica there is no failover to survive.
	if d.minReplicas > 0 || !every(groups, d.waitsForAll) {
		list = append(list,
			Guarantee{"killed_primary", kept + "the failover of a killed primary", d.minReplicas > 0 && every(groups, d.promotesFreshest)},
			Guarantee{"paused_primary", kept + "the failover of a paused or cut-off primary", d.Row == rowEveryReplica})
	}
	return append(list,
		Guarantee{"full_memory", "Live records survive full memory", everyMember(groups, neverEvicts)},
		Guarantee{"rising_fences", "Fences rise even after data is lost", every(groups, clocksAgree)})
}

func durable(m store.Member) bool {
	return m.AppendOnly == "yes" && m.AppendFsync == "always" && !m.PausesFsync
}

func neverEvicts(m store.Member) bool { return m.Eviction == "noeviction" }

// clockTolerance is far less than a failover takes, so a successor's clock has passed the last fence by then.
const clockTolerance = 100 * time.Millisecond

func clocksAgree(g store.Group) bool {
	return every(members(g), func(m store.Member) bool { return m.OffsetError > 0 && clockGap(m, g.Primary) == 0 })
}

// clockGap is how far a's clock is ahead of b's, or 0 unless that is certainly more than the tolerance.
func clockGap(a, b store.Member) time.Duration {
	gap := a.Offset - b.Offset
	if a.OffsetError == 0 || b.OffsetError == 0 || gap.Abs() <= clockTolerance+a.OffsetError+b.OffsetError {
		return 0
	}
	return gap.Round(time.Millisecond)
}

func members(g store.Group) []store.Member { return append([]store.Member{g.Primary}, g.Replicas...) }

func every[T any](items []T, ok func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !ok(item) })
}

func everyMember(groups []store.Group, ok func(store.Member) bool) bool {
	return every(groups, func(g store.Group) bool { return every(members(g), ok) })
}

func describeNode(m store.Member, role string) RedisNode {
	node := RedisNode{Address: m.Address, Role: role, Reachable: m.Err == nil, Eviction: m.Eviction}
	if m.IsReplica {
		node.Role = "replica"
	}
	if m.Version != "" {
		node.Version = m.Product + " " + m.Version
	}
	if m.AppendOnly == "yes" && m.AppendFsync != "" {
		node.Persistence = "appendfsync " + m.AppendFsync
	} else if m.AppendOnly != "" {
		node.Persistence = "appendonly " + m.AppendOnly
	}
	if m.OffsetError > 0 {
		node.ClockOffset = new(m.Offset.Round(time.Microsecond).Seconds())
	}
	return node
}
