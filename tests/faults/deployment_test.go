package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tenure-dev/tenure/client"
	"github.com/tenure-dev/tenure/tests/faults/history"
	"github.com/tenure-dev/tenure/tests/faults/workload"
	"github.com/tenure-dev/tenure/tests/rig"
)

const serverCount, driverCount = 2, 2

// deployment is a configuration that is running under load.
type deployment struct {
	t    *testing.T
	name string
	rand *rand.Rand
	dir  string // has the clients' histories

	backend *backend
	servers []*rig.Server
	proxies []*rig.Proxy // one in front of each server
	drivers []*driver

	// Only the default mode has these.
	prober    *prober // measures the silence of the current fault
	network   *rig.Network
	downAfter time.Duration

	calls  []history.Call // all that were read so far
	faults []history.Fault
}

// driver is a client process and its history.
type driver struct {
	*rig.Process
	history *history.Reader
}

// deploy starts a Redis, servers with the given flags, and their clients.
func deploy(t *testing.T, name string, start func(*testing.T) *backend, p plan, flags ...string) *deployment {
	d := &deployment{t: t, name: name, rand: p.rand(name), dir: evidenceDir(t)}
	rig.Build(t, "./cmd/tenure") // A compiler that ran later could starve Redis into a failover.
	binary := rig.Build(t, "./tests/faults/driver")
	d.backend = start(t)
	var addresses []string
	for range serverCount {
		server := rig.StartServer(t, append([]string{"--redis", d.backend.url}, flags...)...)
		proxy := rig.StartProxy(t, server.Addr)
		d.servers, d.proxies, addresses = append(d.servers, server), append(d.proxies, proxy), append(addresses, proxy.Addr)
	}
	for number := range driverCount {
		file, err := os.Create(filepath.Join(d.dir, fmt.Sprintf("client-%d.jsonl", number)))
		require.NoError(t, err)
		t.Cleanup(func() { _ = file.Close() })
		process := rig.StartProcess(t, rig.ProcessOptions{Binary: binary, Env: []string{"GOGC=400"}, Args: []string{
			"-servers", strings.Join(addresses, ","), "-history", file.Name(), "-number", fmt.Sprint(number),
			"-seed", fmt.Sprint(d.rand.Uint64()), "-interval", p.interval.String(), "-burst", fmt.Sprint(max(p.burst, 1)),
		}})
		d.drivers = append(d.drivers, &driver{Process: process, history: history.NewReader(file)})
	}
	d.awaitService()
	return d
}

// inflict returns how long service took to resume once the fault was undone.
func (d *deployment) inflict(f fault, forgets bool) time.Duration {
	start := history.Now()
	d.t.Logf("%v: %s", start, f.name)
	f.strike(d)
	undone := history.Now()
	d.awaitService()
	end := history.Now()
	d.faults = append(d.faults, history.Fault{Name: f.name, Start: start, End: end, Forgets: forgets})
	return end.Sub(undone)
}

// awaitService waits until every workload of every client has had a new answer, and every server serves every shard.
func (d *deployment) awaitService() {
	await := d.fromNow()
	for _, server := range d.servers {
		d.probe(server)
	}
	for number := range d.drivers {
		for _, w := range workload.All {
			await(fmt.Sprintf("service to resume for the %s of client %d", w.Workload, number), func(c history.Call) bool {
				return c.Client == number && c.Workload == w.Workload && c.Outcome == history.OK
			})
		}
	}
}

// probe talks to one server alone, because the clients' retries would hide one that never recovers.
func (d *deployment) probe(server *rig.Server) {
	sdk, err := client.New(server.Addr, client.Config{Namespace: "probe"})
	require.NoError(d.t, err)
	defer func() { _ = sdk.Close() }()
	rig.Eventually(d.t, "service to resume on "+server.Addr, func() bool {
		var names errgroup.Group
		for range 16 {
			names.Go(func() error {
				return sdk.WithLock(d.t.Context(), fmt.Sprint(rand.Int()), client.LockOptions{},
					func(context.Context, int64) error { return nil })
			})
		}
		return names.Wait() == nil
	})
}

// fromNow returns a function that waits for a call that begins after this moment.
func (d *deployment) fromNow() func(what string, matches func(history.Call) bool) {
	d.read()
	since, old := history.Now(), len(d.calls)
	return func(what string, matches func(history.Call) bool) {
		rig.Eventually(d.t, what, func() bool {
			d.read()
			return slices.ContainsFunc(d.calls[old:], func(c history.Call) bool { return c.Start > since && matches(c) })
		})
	}
}

func (d *deployment) read() {
	for _, driver := range d.drivers {
		calls, err := driver.history.Read()
		require.NoError(d.t, err)
		d.calls = append(d.calls, calls...)
	}
}

// stop lets the clients finish their rounds. A call that never ends fails the test here.
func (d *deployment) stop() {
	for _, driver := range d.drivers {
		driver.Signal(syscall.SIGTERM)
	}
	for _, driver := range d.drivers {
		require.Zero(d.t, driver.Wait(), "a client's exit code")
	}
	d.read()
}
