package insync

import (
	"math/rand/v2"
	"slices"
	"time"
)

// This file models a Sentinel group with down-after-milliseconds 1000, and two instances that use it. It follows
// sentinel.c in what matters here:
//
//   - A sentinel pings once a second, and calls the primary down after a second without an answer.
//   - It asks its peers once a second while it thinks so, and remembers each answer for five.
//   - A peer votes for whoever asks first in an epoch, without looking at the primary.
//   - A failover goes on even if the primary returns, and the other sentinels do not show that they voted.
//   - The leader learns of the promotion from its next INFO, and only then tells its peers.
//   - A replica that is pointed at another primary loses whatever that one lacks.

const (
	tick      = 50 * time.Millisecond
	downAfter = time.Second
)

// host is a process on the network.
type host struct {
	group  int // processes reach each other if they are in one group, or the path between them has healed
	frozen bool
}

type redisNode struct {
	host
	follows    *redisNode // nil for a primary
	linkedAt   time.Time  // when its link to that one is up
	writes     []int
	promotedIn int // the epoch
}

type sentinel struct {
	host
	primary           *redisNode
	epoch, votedIn    int
	lastOK, nextPing  time.Time
	failingSince      time.Time
	nextAsk, nextTry  time.Time
	nextHello         time.Time
	saysDown          map[*sentinel]time.Time
	chosen            *redisNode // set while it leads a failover
	promoteAt, seenAt time.Time
}

func (s *sentinel) down(now time.Time) bool {
	return !s.failingSince.IsZero() && now.Sub(s.failingSince) > downAfter
}

type instance struct {
	host
	primary    *redisNode
	epoch      int
	shard      *Shard
	nextProbe  time.Time
	probe      *Probe // in flight
	lastAnswer time.Time
}

// flaw changes what an instance observes, which amounts to a mistake in the design.
type flaw func(*world, *Poll)

type world struct {
	random    *rand.Rand
	now       time.Time
	nodes     []*redisNode
	sentinels []*sentinel
	instances []*instance
	healed    map[[2]*host]bool
	flaw      flaw

	epoch        int
	lastWrite    int
	acknowledged []int
}

func newWorld(seed uint64, replicas int, flaw flaw) *world {
	w := &world{random: rand.New(rand.NewPCG(seed, 1)), now: time.Unix(1e9, 0), healed: map[[2]*host]bool{}, flaw: flaw}
	primary := &redisNode{}
	w.nodes = append(w.nodes, primary)
	for range replicas {
		w.nodes = append(w.nodes, &redisNode{follows: primary})
	}
	for range 3 {
		w.sentinels = append(w.sentinels, &sentinel{primary: primary, nextPing: w.within(time.Second), saysDown: map[*sentinel]time.Time{}})
	}
	for range 2 {
		w.instances = append(w.instances, &instance{primary: primary, shard: &Shard{}, nextProbe: w.within(time.Second)})
	}
	return w
}

func (w *world) within(d time.Duration) time.Time {
	return w.now.Add(time.Duration(w.random.Int64N(int64(d))))
}

func (w *world) hosts() (all []*host) {
	for _, n := range w.nodes {
		all = append(all, &n.host)
	}
	for _, s := range w.sentinels {
		all = append(all, &s.host)
	}
	for _, i := range w.instances {
		all = append(all, &i.host)
	}
	return all
}

func (w *world) reaches(a, b *host) bool {
	return !a.frozen && !b.frozen && (a.group == b.group || w.healed[[2]*host{a, b}] || w.healed[[2]*host{b, a}])
}

func (w *world) run(d time.Duration) {
	for end := w.now.Add(d); w.now.Before(end); w.now = w.now.Add(tick) {
		for _, s := range w.sentinels {
			if !s.frozen {
				w.watch(s)
				w.lead(s)
				w.greet(s)
			}
		}
		for _, i := range w.instances {
			if !i.frozen {
				w.observe(i)
				w.serve(i)
			}
		}
	}
}

func (w *world) watch(s *sentinel) {
	if !w.now.Before(s.nextPing) {
		s.nextPing = w.now.Add(time.Second)
		if s.failingSince.IsZero() {
			s.failingSince = w.now
		}
	}
	// A ping that is waiting is answered as soon as the path is there.
	if !s.failingSince.IsZero() && w.reaches(&s.host, &s.primary.host) {
		s.lastOK, s.failingSince = w.now, time.Time{}
	}
	if !s.down(w.now) || s.chosen != nil {
		return
	}
	asks := !w.now.Before(s.nextAsk)
	if asks {
		s.nextAsk = w.now.Add(time.Second)
	}
	agreeing := 1
	for _, peer := range w.peers(s) {
		if asks {
			if delete(s.saysDown, peer); peer.primary == s.primary && peer.down(w.now) {
				s.saysDown[peer] = w.now
			}
		}
	}
	for _, at := range s.saysDown {
		if w.now.Sub(at) < 5*time.Second {
			agreeing++
		}
	}
	if agreeing >= 2 && !w.now.Before(s.nextTry) {
		w.elect(s)
	}
}

func (w *world) peers(s *sentinel) []*sentinel {
	return slices.DeleteFunc(slices.Clone(w.sentinels), func(p *sentinel) bool { return p == s || !w.reaches(&s.host, &p.host) })
}

func (w *world) elect(s *sentinel) {
	w.epoch++
	voters := append(w.peers(s), s)
	for _, v := range voters {
		v.votedIn, v.nextTry = w.epoch, w.within(time.Second).Add(10*time.Second)
	}
	if len(voters) >= 2 {
		w.beginFailover(s)
	}
}

// beginFailover picks the replica with the most data among those that the sentinel reaches.
func (w *world) beginFailover(s *sentinel) {
	for _, i := range w.random.Perm(len(w.nodes)) {
		n := w.nodes[i]
		if n.follows != nil && w.reaches(&s.host, &n.host) && (s.chosen == nil || len(n.writes) > len(s.chosen.writes)) {
			s.chosen = n
		}
	}
	s.promoteAt = w.within(300 * time.Millisecond)
	s.seenAt = s.promoteAt.Add(w.within(time.Second).Sub(w.now))
}

func (w *world) lead(s *sentinel) {
	if s.chosen == nil || !w.reaches(&s.host, &s.chosen.host) {
		return
	}
	if !w.now.Before(s.promoteAt) {
		s.chosen.follows, s.chosen.promotedIn = nil, s.votedIn
	}
	if !w.now.Before(s.seenAt) {
		w.switchTo(s, s.chosen, s.votedIn)
		s.nextHello = w.now
	}
}

func (w *world) switchTo(s *sentinel, primary *redisNode, epoch int) {
	s.primary, s.epoch, s.chosen, s.failingSince, s.lastOK = primary, epoch, nil, time.Time{}, w.now
	clear(s.saysDown)
}

// greet tells the peers who the primary is, and points the other nodes at it.
func (w *world) greet(s *sentinel) {
	if w.now.Before(s.nextHello) {
		return
	}
	s.nextHello = w.now.Add(2 * time.Second)
	for _, peer := range w.peers(s) {
		if peer.epoch < s.epoch {
			w.switchTo(peer, s.primary, s.epoch)
		}
	}
	for _, n := range w.nodes {
		stale := n.follows == nil && n.promotedIn < s.epoch || n.follows != nil && n.follows.promotedIn < s.epoch
		if n != s.primary && stale && w.reaches(&s.host, &n.host) {
			n.follows, n.linkedAt = s.primary, w.within(time.Second)
		}
	}
}

// replicate returns how many replicas have all the primary's writes.
func (w *world) replicate(primary *redisNode) (acks int) {
	for _, n := range w.nodes {
		if n.follows == primary && !w.now.Before(n.linkedAt) && w.reaches(&n.host, &primary.host) {
			n.writes = primary.writes[:len(primary.writes):len(primary.writes)]
			acks++
		}
	}
	return acks
}

func (w *world) observe(i *instance) {
	for _, s := range w.sentinels {
		if w.reaches(&i.host, &s.host) && s.epoch > i.epoch {
			i.primary, i.epoch, i.shard, i.probe, i.nextProbe = s.primary, s.epoch, &Shard{}, nil, w.now
		}
	}
	usable := i.primary.follows == nil && w.reaches(&i.host, &i.primary.host)
	switch {
	case !usable:
		i.probe = nil
	case i.probe == nil && !w.now.Before(i.nextProbe):
		i.probe = &Probe{RunID: "run", Began: w.now}
	}
	if p := i.probe; p != nil {
		if p.Acks = w.replicate(i.primary); p.Acks >= i.shard.Replicas() || w.now.Sub(p.Began) >= 250*time.Millisecond {
			p.Ended, p.Listed = w.now, p.Acks
			i.shard.Probed(*p)
			i.probe, i.nextProbe = nil, p.Began.Add(time.Second)
		}
	}

	poll := Poll{Voters: len(w.sentinels), Replicas: len(w.nodes) - 1}
	for _, s := range w.sentinels {
		if w.reaches(&i.host, &s.host) {
			b := Ballot{Veto: s.primary == i.primary && s.chosen != nil}
			if s.primary == i.primary && !s.down(w.now) {
				b.InTouch = s.lastOK
			}
			poll.Ballots = append(poll.Ballots, b)
		}
	}
	if w.flaw != nil {
		w.flaw(w, &poll)
	}
	i.shard.Polled(w.now, poll)
}

// serve makes one write, and acknowledges it if the Shard allows.
func (w *world) serve(i *instance) {
	if i.primary.follows != nil || !w.reaches(&i.host, &i.primary.host) {
		return
	}
	w.lastWrite++
	i.primary.writes = append(i.primary.writes, w.lastWrite)
	required, known := i.shard.Required("run", w.now)
	least := min(len(w.nodes)-2, 1)
	if known && w.replicate(i.primary) >= max(required, least) {
		w.acknowledged, i.lastAnswer = append(w.acknowledged, w.lastWrite), w.now
	} else if i.probe == nil {
		i.nextProbe = w.now
	}
}

// primary is the one that was promoted last.
func (w *world) primary() *redisNode {
	return slices.MaxFunc(w.nodes, func(a, b *redisNode) int { return a.promotedIn - b.promotedIn })
}

// lost counts the acknowledged writes that the last primary lacks.
func (w *world) lost() (count int) {
	for _, write := range w.acknowledged {
		if _, found := slices.BinarySearch(w.primary().writes, write); !found {
			count++
		}
	}
	return count
}
