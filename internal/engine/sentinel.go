package engine

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"
)

const (
	sentinelPoll = 100 * time.Millisecond
	// A sentinel that has been silent for this long has no say in who the primary is.
	reportLife = 2 * time.Second
)

// sentinels is the directory of a Sentinel group. It polls every sentinel: those in the URL, and those that they know.
// Each has a goroutine and a connection, so that one which is paused holds up no other.
type sentinels struct {
	dialer   dialer
	name     string // of the group
	seeds    []string
	life     context.Context
	watchers sync.WaitGroup
	ready    chan struct{} // closed once a sentinel has answered, or all have failed

	mu      sync.RWMutex
	watched map[string]*watchedSentinel // by address
	current report                      // the one that is believed
}

type watchedSentinel struct {
	stop   context.CancelFunc
	latest report
	err    error // of the last poll
}

// report is what one sentinel said of the group.
type report struct {
	sentinel string // its id, because one sentinel can be reached at several addresses
	received time.Time
	primary  string
	epoch    int64    // rises with each failover
	replicas []string // including those that are down
	peers    []string // the other sentinels' addresses
}

func watchSentinels(life context.Context, d dialer, name string, seeds []string) *sentinels {
	s := &sentinels{
		dialer: d, name: name, seeds: seeds, life: life, ready: make(chan struct{}), watched: map[string]*watchedSentinel{},
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watchOnly(seeds)
	return s
}

// watchOnly starts and stops watchers so that there is one for each address. The caller holds mu.
func (s *sentinels) watchOnly(addresses []string) {
	for address, w := range s.watched {
		if !slices.Contains(addresses, address) {
			w.stop()
			delete(s.watched, address)
		}
	}
	for _, address := range addresses {
		if s.watched[address] == nil {
			ctx, stop := context.WithCancel(s.life)
			w := &watchedSentinel{stop: stop}
			s.watched[address] = w
			s.watchers.Go(func() { s.watch(ctx, address, w) })
		}
	}
}

func (s *sentinels) watch(ctx context.Context, address string, w *watchedSentinel) {
	for ok := true; ok; ok = sleep(ctx, sentinelPoll) {
		err := s.pollUntilFailure(ctx, address, w)
		s.note(w, report{}, err)
	}
}

func (s *sentinels) pollUntilFailure(ctx context.Context, address string, w *watchedSentinel) error {
	c, err := s.dialer.dial(ctx, address)
	if err != nil {
		return err
	}
	defer c.close()
	for ok := true; ok; ok = sleep(ctx, sentinelPoll) {
		r, err := s.poll(c)
		if err != nil {
			return err
		}
		s.note(w, r, nil)
	}
	return ctx.Err()
}

// poll reads the epoch before the address, so that a failover in between cannot pair an old address with a new epoch.
// The address in SENTINEL MASTER would not do: on the sentinel that leads a failover, it changes only at the very end.
func (s *sentinels) poll(c conn) (report, error) {
	var (
		id       = newCommand("sentinel", "myid")
		master   = newCommand("sentinel", "master", s.name)
		address  = newCommand("sentinel", "get-master-addr-by-name", s.name)
		replicas = newCommand("sentinel", "replicas", s.name)
		peers    = newCommand("sentinel", "sentinels", s.name)
	)
	if err := cmp.Or(c.pipeline(id, master, address, replicas, peers), id.err, master.err, address.err, replicas.err, peers.err); err != nil {
		return report{}, err
	}
	r := report{received: time.Now(), replicas: addressesIn(replicas.value), peers: addressesIn(peers.value)}
	r.sentinel, _ = id.value.(string)
	r.epoch, _ = strconv.ParseInt(Fields(master.value)["config-epoch"], 10, 64)
	hostAndPort, _ := address.value.([]any)
	if len(hostAndPort) != 2 {
		return report{}, errors.New("a sentinel gave no address for the primary")
	}
	host, _ := hostAndPort[0].(string)
	port, _ := hostAndPort[1].(string)
	r.primary = net.JoinHostPort(host, port)
	return r, nil
}

func addressesIn(reply any) (addresses []string) {
	entries, _ := reply.([]any)
	for _, entry := range entries {
		fields := Fields(entry)
		addresses = append(addresses, net.JoinHostPort(fields["ip"], fields["port"]))
	}
	return addresses
}

// note takes the outcome of a poll.
func (s *sentinels) note(w *watchedSentinel, r report, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if w.err = err; err == nil {
		w.latest = r
		recent := s.recentReports()
		s.current = believe(s.current, recent)
		known := slices.Clone(s.seeds)
		for _, r := range recent {
			known = append(known, r.peers...)
		}
		s.watchOnly(known)
	}
	allFailed := !slices.ContainsFunc(slices.Collect(maps.Values(s.watched)), func(w *watchedSentinel) bool { return w.err == nil })
	select {
	case <-s.ready:
	default:
		if err == nil || allFailed {
			close(s.ready)
		}
	}
}

// recentReports has the latest of each sentinel that is not silent. The caller holds mu.
func (s *sentinels) recentReports() []report {
	byID := map[string]report{}
	for _, w := range s.watched {
		if r := w.latest; time.Since(r.received) < reportLife && r.received.After(byID[r.sentinel].received) {
			byID[r.sentinel] = r
		}
	}
	return slices.Collect(maps.Values(byID))
}

// believe picks the report with the highest epoch. A sentinel that is cut off goes on naming a former primary, so a
// lower epoch than the current one is believed only from a majority, as when the group has been set up anew.
func believe(current report, recent []report) report {
	best := slices.MaxFunc(recent, func(a, b report) int {
		return cmp.Or(cmp.Compare(a.epoch, b.epoch), a.received.Compare(b.received))
	})
	if best.epoch < current.epoch && 2*len(recent) <= 1+len(best.peers) {
		return current
	}
	return best
}

// believed goes on giving the last report while no sentinel answers, since the primary may well be up.
func (s *sentinels) believed(ctx context.Context) (report, error) {
	select {
	case <-s.ready:
	default:
		select {
		case <-s.ready:
		case <-ctx.Done():
			return report{}, ctx.Err()
		}
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.current.primary != "" {
		return s.current, nil
	}
	// A sentinel's refusal says more than another's silence.
	err := s.watched[s.seeds[0]].err
	for _, w := range s.watched {
		if fromRedis(w.err) {
			err = w.err
		}
	}
	return report{}, err
}

func (s *sentinels) primary(ctx context.Context, _ string) (string, error) {
	r, err := s.believed(ctx)
	return r.primary, err
}

func (s *sentinels) shards(ctx context.Context) ([]Shard, error) {
	r, err := s.believed(ctx)
	if err != nil {
		return nil, err
	}
	return []Shard{{Primary: r.primary, Replicas: r.replicas, ReplicasListed: true}}, nil
}

// refresh has nothing to do, because the next poll is never far off.
func (s *sentinels) refresh() {}

func (s *sentinels) close() { s.watchers.Wait() }
