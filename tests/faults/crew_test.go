package faults

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/client"
	"github.com/tenure-dev/tenure/tests/faults/jobledger"
	"github.com/tenure-dev/tenure/tests/rig"
)

// crew is two servers on one Redis, and two processes that work off jobs or events and write down each attempt.
type crew struct {
	t       *testing.T
	rand    *rand.Rand
	redis   *rig.Redis
	servers []*rig.Server
	workers []*rig.Process
	sdk     *client.Client
	ledger  jobledger.Ledger
}

func startCrew(t *testing.T, seed uint64) *crew {
	c := &crew{t: t, rand: rand.New(rand.NewPCG(seed, 0)), ledger: jobledger.Ledger{MaxAttempts: map[string]int{}}}
	c.redis = rig.StartRedis(t, rig.RedisOptions{})
	c.servers = []*rig.Server{rig.StartServer(t, "--redis", c.redis.URL()), rig.StartServer(t, "--redis", c.redis.URL())}
	var err error
	c.sdk, err = client.New(c.addresses(), client.Config{})
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.sdk.Close() })
	return c
}

func (c *crew) addresses() string { return c.servers[0].Addr + "," + c.servers[1].Addr }

func (c *crew) startWorkers(pkg string, args ...string) {
	options := rig.ProcessOptions{Binary: rig.Build(c.t, pkg), Args: append(args, "-servers", c.addresses(), "-marks", c.t.TempDir())}
	c.workers = []*rig.Process{rig.StartProcess(c.t, options), rig.StartProcess(c.t, options)}
}

// strike waits until a worker reaches the stuck item, and then kills and restarts that worker and a server.
func (c *crew) strike(stuck string) {
	holder, server := c.awaitHolder(stuck), c.servers[c.rand.IntN(len(c.servers))]
	server.Kill()
	c.replace(holder)
	server.Restart()
}

func (c *crew) awaitHolder(stuck string) *rig.Process {
	var holder int
	rig.Eventually(c.t, "a worker to reach "+stuck, func() bool {
		holder = slices.IndexFunc(c.workers, func(w *rig.Process) bool {
			return strings.Contains(w.Stdout(), fmt.Sprintf("%s %s ", jobledger.Hangs, stuck))
		})
		return holder >= 0
	})
	return c.workers[holder]
}

func (c *crew) replace(worker *rig.Process) {
	worker.Kill()
	require.NoError(c.t, c.ledger.Read(worker.Stdout()))
	worker.Restart()
}

// stopWorkers ends them cleanly, and reads what they wrote.
func (c *crew) stopWorkers() {
	for _, worker := range c.workers {
		worker.WaitLine("started")
		worker.Signal(syscall.SIGTERM)
	}
	for _, worker := range c.workers {
		require.Zero(c.t, worker.Wait(), "a worker's exit code")
		require.NoError(c.t, c.ledger.Read(worker.Stdout()))
	}
}
