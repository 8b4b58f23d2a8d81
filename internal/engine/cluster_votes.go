package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tenure-dev/tenure/internal/engine/insync"
	"github.com/tenure-dev/tenure/internal/store"
)

// In a Cluster, the voters are the primaries that own slots. What they think of a node proves nothing by itself, because
// they suspect it only after cluster-node-timeout of silence. So the engine publishes a nonce on the primary. It crosses
// the Cluster's bus, and each voter that delivers it to its subscription has just heard from that primary.

// noncePrefix sets a nonce apart from the topics of wake-ups.
const noncePrefix = "nonce:"

// clusterMemory is what the nodes of one Cluster's engine share for this.
type clusterMemory struct {
	mu sync.Mutex
	// awaited has a channel for each nonce that is on its way, which gets the address of each node that delivers it.
	awaited map[string]chan string
	// followed gives the id of the primary that a node last followed as a replica.
	followed map[string]string
}

// pollCluster counts the shard's replicas from the primary's own table. After a short probe it asks the voters too.
func (w *replicaWatch) pollCluster(c conn, short bool) error {
	reply, err := do(c, "cluster", "nodes")
	if err != nil {
		return err
	}
	table := parseClusterNodes(reply)
	primary, ok := table.self()
	if !ok {
		return errors.New("CLUSTER NODES does not list the node that answered")
	}
	e := w.node.engine
	poll := insync.Poll{Voters: 1, Ballots: make([]insync.Ballot, 1), Replicas: e.cluster.countReplicas(table, primary)}
	if short {
		poll.Voters = len(slices.DeleteFunc(slices.Clone(table), func(n clusterNode) bool { return !n.ownsSlots }))
		poll.Ballots = e.gatherBallots(w.node.life, c, table, primary, poll.Voters)
	}
	w.polled(poll)
	return nil
}

// countReplicas also counts a dead former primary, and its replicas that have not found their new one. The table shows
// no tie between those and the shard.
func (m *clusterMemory) countReplicas(table clusterTable, primary clusterNode) (count int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	former, found := table.find(m.followed[primary.id])
	replaced := found && former.primaryID == "" && !former.ownsSlots && former.suspected()
	for _, n := range table {
		if n.primaryID != "" {
			m.followed[n.id] = n.primaryID
		}
		if n.primaryID == primary.id || replaced && (n.id == former.id || n.primaryID == former.id) {
			count++
		}
	}
	return count
}

// gatherBallots publishes a nonce on c, and asks each voter that delivers it in time.
func (e *Engine) gatherBallots(ctx context.Context, c conn, own clusterTable, primary clusterNode, voters int) []insync.Ballot {
	nonce, deliveries := noncePrefix+rand.Text(), make(chan string, len(own))
	e.cluster.await(nonce, deliveries)
	defer e.cluster.await(nonce, nil)
	published := time.Now()
	if _, err := do(c, "publish", store.WakeChannel, nonce); err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 3*e.ackWait())
	defer cancel()
	var (
		asking  sync.WaitGroup
		mu      sync.Mutex
		ballots = map[string]insync.Ballot{} // by the voter's id
	)
	for late, waiting := time.After(e.ackWait()), true; waiting; {
		select {
		case address := <-deliveries:
			asking.Go(func() {
				table := e.tableOf(ctx, address)
				mu.Lock()
				defer mu.Unlock()
				if voter, ok := table.self(); ok && voter.ownsSlots {
					ballots[voter.id] = ballotOn(primary, own, table, published)
				}
				if len(ballots) >= voters {
					cancel()
				}
			})
		case <-late:
			waiting = false
		case <-ctx.Done():
			waiting = false
		}
	}
	asking.Wait()
	return slices.Collect(maps.Values(ballots))
}

// tableOf is empty if the node does not answer.
func (e *Engine) tableOf(ctx context.Context, address string) clusterTable {
	c, err := e.dialer.dial(ctx, address)
	if err != nil {
		return nil
	}
	defer c.close()
	reply, _ := do(c, "cluster", "nodes")
	return parseClusterNodes(reply)
}

// ballotOn reads a voter's table. The primary's own table says who its replicas are.
func ballotOn(primary clusterNode, own, voters clusterTable, heard time.Time) (b insync.Ballot) {
	for _, n := range voters {
		known, _ := own.find(n.id)
		b.Veto = b.Veto || known.primaryID == primary.id && n.ownsSlots && n.epoch > primary.epoch
	}
	if seen, _ := voters.find(primary.id); seen.ownsSlots && !seen.suspected() {
		b.InTouch = heard
	}
	return b
}

// await says where a nonce's deliveries go. Nil forgets it.
func (m *clusterMemory) await(nonce string, deliveries chan string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.awaited[nonce] = deliveries; deliveries == nil {
		delete(m.awaited, nonce)
	}
}

// delivered is also told of other instances' nonces, and ignores them.
func (m *clusterMemory) delivered(nonce, address string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	select {
	case m.awaited[nonce] <- address:
	default:
	}
}
