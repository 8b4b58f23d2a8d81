package engine

import (
	"cmp"
	"sync"
	"time"

	"github.com/tenure-dev/tenure/internal/engine/insync"
)

const probeEvery = time.Second

// replicaWatch feeds one node's insync.Shard with probes of the primary and with what the voters say.
type replicaWatch struct {
	node *node
	// probeNow is signalled after a pipeline got too few acknowledgements.
	probeNow chan struct{}
	// counted is closed once the shard's replicas have been counted, or the first attempt at that has failed.
	counted     chan struct{}
	noteCounted func()

	mu     sync.Mutex
	shard  insync.Shard
	waived bool // as last logged
}

func (n *node) watchReplicas() *replicaWatch {
	w := &replicaWatch{node: n, probeNow: make(chan struct{}, 1), counted: make(chan struct{})}
	w.noteCounted = sync.OnceFunc(func() { close(w.counted) })
	n.engine.workers.Go(w.keepProbing)
	if group, ok := n.engine.directory.(*sentinels); ok {
		w.polled(group.poll(n.address))
		n.engine.workers.Go(func() {
			for sleep(n.life, sentinelPoll/2) {
				w.polled(group.poll(n.address))
			}
		})
	}
	return w
}

// keepProbing has a connection of its own, so that a WAIT for a silent replica holds up no call.
func (w *replicaWatch) keepProbing() {
	for ok := true; ok; ok = sleep(w.node.life, probeEvery/10) {
		if c, id, err := w.node.dialPrimary(); err == nil {
			w.probeUntilFailure(c, id)
			c.close()
		}
		w.noteCounted()
	}
}

func (w *replicaWatch) probeUntilFailure(c conn, id identity) {
	n := w.node
	if n.engine.topology == Cluster && w.pollCluster(c, false) != nil {
		return
	}
	for {
		next := time.After(probeEvery)
		short, err := w.probe(c, id)
		if err == nil && n.engine.topology == Cluster {
			err = w.pollCluster(c, short)
		}
		if w.noteCounted(); err != nil {
			return
		}
		select {
		case <-next:
		case <-w.probeNow:
		case <-n.life.Done():
			return
		}
	}
}

// probe finds out how many replicas acknowledge a write. It returns an error only if the connection should be replaced.
func (w *replicaWatch) probe(c conn, id identity) (short bool, err error) {
	n := w.node
	home, ok := n.home()
	if !ok {
		return false, nil // A node that is importing its first slot gets no waiver.
	}
	w.mu.Lock()
	replicas := w.shard.Replicas()
	w.mu.Unlock()
	write, wait, info := newBarrier(home), newCommand("wait", replicas, n.engine.ackWait().Milliseconds()), newCommand("info", "replication")
	began := time.Now()
	if err := c.pipeline(write, wait, info); err != nil {
		return false, err
	}
	if err := cmp.Or(write.err, wait.err); err != nil {
		n.leaveHomeIfMoved(err)
		return false, nil
	}
	acks, _ := wait.value.(int64)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.shard.Probed(insync.Probe{
		RunID: id.runID, Began: began, Ended: time.Now(), Acks: int(acks), Listed: len(ConnectedReplicas(InfoFields(info.value))),
	})
	return int(acks) < w.shard.Replicas(), nil
}

func (w *replicaWatch) polled(poll insync.Poll) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	w.shard.Polled(now, poll)
	if waived := w.shard.Waived(now); waived != w.waived {
		w.waived = waived
		log := w.node.engine.config.Logger.With("redis", w.node.address, "replicas", w.shard.Replicas())
		if waived {
			log.Warn("a replica is silent, so answers do not wait for it: a failover now could lose writes")
		} else {
			log.Info("answers wait for every replica again")
		}
	}
}
