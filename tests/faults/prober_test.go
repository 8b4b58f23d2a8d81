package faults

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/tenure-dev/tenure/internal/store"
	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/rig"
)

// A probe starts at this interval while answers come, and at half of it while they do not.
const probeInterval = 100 * time.Millisecond

// prober measures silences during one fault. It calls each shard through each server, on plain stubs and without waiting
// for the previous answer, so neither the SDK's backoff nor a call that hangs adds to the figure. It reads a lock, which
// waits for the same acknowledgements as a write.
type prober struct {
	d       *deployment
	cancel  context.CancelFunc
	calling sync.WaitGroup

	mu    sync.Mutex
	paths []*path
}

// path is one shard, as reached through one server.
type path struct {
	server *rig.Server
	// asked is the latest start of a call that succeeded, and answered the latest end.
	asked, answered time.Time
	longest         time.Duration
}

// startProber returns once every path has had an answer.
func (d *deployment) startProber() *prober {
	ctx, cancel := context.WithCancel(d.t.Context())
	p, names := &prober{d: d, cancel: cancel}, d.lockOnEachShard()
	for _, server := range d.servers {
		conn, err := grpc.NewClient(server.Addr, grpc.WithTransportCredentials(insecure.NewCredentials()))
		require.NoError(d.t, err)
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		for _, name := range names {
			path := &path{server: server}
			p.paths = append(p.paths, path)
			p.calling.Go(func() { p.keepCalling(ctx, path, pb.NewLockServiceClient(conn), name) })
		}
	}
	p.awaitAnswers()
	p.restart()
	return p
}

func (d *deployment) lockOnEachShard() []string {
	names := map[*rig.Redis]string{}
	for i, shards := 0, len(d.backend.primaries()); len(names) < shards; i++ {
		name := fmt.Sprint("probe-", i)
		names[d.backend.group.Primary(keyOf(name))] = name
	}
	return slices.Collect(maps.Values(names))
}

// keyOf is a key in the same slot as the named lock.
func keyOf(name string) string { return store.Namespace("default").Locate(name).Partition.Tag() }

func (p *prober) keepCalling(ctx context.Context, path *path, locks pb.LockServiceClient, name string) {
	ticker := time.NewTicker(probeInterval / 2)
	defer ticker.Stop()
	for tick := 0; ctx.Err() == nil; tick++ {
		p.mu.Lock()
		overdue := time.Since(path.answered) > probeInterval
		p.mu.Unlock()
		if overdue || tick%2 == 0 {
			p.calling.Go(func() { p.call(ctx, path, locks, name) })
		}
		<-ticker.C
	}
}

func (p *prober) call(ctx context.Context, path *path, locks pb.LockServiceClient, name string) {
	asked := time.Now()
	if _, err := locks.GetLock(ctx, &pb.GetLockRequest{Name: name}); err != nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	path.longest, path.answered = max(path.longest, time.Since(path.answered)), time.Now()
	if asked.After(path.asked) {
		path.asked = asked
	}
}

// ignore leaves out a server that the fault keeps from serving.
func (p *prober) ignore(server *rig.Server) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.paths = slices.DeleteFunc(p.paths, func(path *path) bool { return path.server == server })
}

// restart forgets the silences so far.
func (p *prober) restart() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, path := range p.paths {
		path.longest, path.answered = 0, time.Now()
	}
}

// awaitAnswers waits until each path has answered a call that begins after this moment.
func (p *prober) awaitAnswers() {
	since := time.Now()
	rig.Eventually(p.d.t, "every shard to answer through every server that should serve", func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		return !slices.ContainsFunc(p.paths, func(path *path) bool { return path.asked.Before(since) })
	})
}

// stop returns the longest time for which any path had no answer.
func (p *prober) stop() (longest time.Duration) {
	p.awaitAnswers()
	p.cancel()
	p.calling.Wait()
	for _, path := range p.paths {
		longest = max(longest, path.longest)
	}
	return longest
}
