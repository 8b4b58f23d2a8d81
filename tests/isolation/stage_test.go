//go:build isolation

package isolation

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/tenure-dev/tenure/tests/isolation/worst"
	"github.com/tenure-dev/tenure/tests/rig"
)

var (
	floodTime    = flag.Duration("flood", 2*time.Second, "how long each method is flooded")
	serverBinary = flag.String("tenure", "", "the tenure program to measure, in place of a build of this checkout")
)

const (
	lateBy = 150 * time.Millisecond
	// memoryCap ends a process that takes more, so that a fault cannot take the machine down. Redis has it as maxmemory.
	memoryCap = 4000 * megabyte
	megabyte  = 1_000_000
)

// stage is a new Redis for one measurement. It does not write to disk, so that a flood is limited only by the CPU.
type stage struct {
	t     *testing.T
	redis *rig.Redis
}

func newStage(t *testing.T) *stage {
	capMemory(t, os.Getpid())
	return &stage{t, rig.StartRedis(t, rig.RedisOptions{Volatile: true, Args: []string{"--maxmemory", fmt.Sprint(memoryCap)}})}
}

// instance is a server with default limits, and connections to it.
type instance struct {
	*rig.Server
	t     *testing.T
	conns []*grpc.ClientConn
}

func (s *stage) startServer(flags ...string) *instance {
	return s.startServerAt(s.redis.URL(), flags...)
}

func (s *stage) startServerAt(url string, flags ...string) *instance {
	server := rig.StartServerWith(s.t, rig.ServerOptions{Binary: *serverBinary, Args: append(flags, "--acks=none", "--redis", url)})
	capMemory(s.t, server.PID())
	return &instance{server, s.t, worst.Dial(s.t, server.Addr, 10)}
}

// startLateServer starts a server that gets Redis's replies late, once slowDown has been called.
func (s *stage) startLateServer() (_ *instance, slowDown func()) {
	addr := rig.FreeAddr(s.t)
	link := rig.StartProcess(s.t, rig.ProcessOptions{
		Binary: rig.Build(s.t, "./tests/isolation/slowlink"),
		Args:   []string{"-listen", addr, "-target", s.redis.Addr, "-delay", lateBy.String()},
	})
	link.WaitLine("listening")
	return s.startServerAt(s.redis.URLVia(addr)), func() {
		link.Signal(syscall.SIGUSR1)
		link.WaitLine("slowed")
	}
}

func (i *instance) newSite() *worst.Site { return worst.NewSite(i.t.Context(), i.t, i.conns[0]) }

// peakMemory is the most bytes that the server has had resident.
func (i *instance) peakMemory() int {
	peak := residentMemory(i.PID(), "VmHWM")
	assert.NotZero(i.t, peak, "the server has ended")
	return peak
}

// residentMemory reads a size from a process's status, or gives 0 if the process has ended.
func residentMemory(pid int, field string) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	return figure(string(status), field) << 10
}

// figure finds the whole number that follows a label at the start of a line.
func figure(text, label string) (n int) {
	if match := regexp.MustCompile(`(?m)^` + label + `:\s*(\d+)`).FindStringSubmatch(text); match != nil {
		n, _ = strconv.Atoi(match[1])
	}
	return n
}

// capMemory kills a process if it outgrows memoryCap before the test ends. The rig's processes die with the test's own.
func capMemory(t *testing.T, pid int) {
	ctx, done := t.Context(), make(chan struct{})
	t.Cleanup(func() { <-done })
	go func() {
		defer close(done)
		for ticks := time.Tick(100 * time.Millisecond); ctx.Err() == nil; {
			if residentMemory(pid, "VmRSS") > memoryCap {
				t.Errorf("process %d is killed for taking over %d MB", pid, memoryCap/megabyte)
				_ = syscall.Kill(pid, syscall.SIGKILL)
				return
			}
			select {
			case <-ticks:
			case <-ctx.Done():
			}
		}
	}()
}

func (s *stage) info(section string) string {
	text, err := s.redis.Client.Info(s.t.Context(), section).Result()
	require.NoError(s.t, err)
	return text
}

// scriptTime is how long Redis has spent in scripts so far.
func (s *stage) scriptTime() (total time.Duration) {
	for _, match := range regexp.MustCompile(`cmdstat_eval\w*:calls=\d+,usec=(\d+)`).FindAllStringSubmatch(s.info("commandstats"), -1) {
		microseconds, _ := strconv.Atoi(match[1])
		total += time.Duration(microseconds) * time.Microsecond
	}
	return total
}

// bystanders hold 100 leases of 2 s through one server, in a namespace of their own.
type bystanders struct {
	*rig.Process
	t *testing.T
}

// startBystanders returns once they hold their leases.
func (i *instance) startBystanders(key string) bystanders {
	process := rig.StartProcess(i.t, rig.ProcessOptions{
		Binary: rig.Build(i.t, "./tests/isolation/bystander"), Args: []string{"-server", i.Addr, "-key", key},
	})
	process.WaitLine("holding")
	return bystanders{process, i.t}
}

// fate is what became of some bystanders.
type fate struct {
	lost           int
	slowestRenewal time.Duration
}

// leave makes the bystanders unlock, and fails the test if any has lost its lease.
func (b bystanders) leave() (f fate) {
	b.Signal(syscall.SIGTERM)
	_, err := fmt.Sscan(strings.TrimPrefix(b.WaitLine("result "), "result "), &f.lost, &f.slowestRenewal)
	require.NoError(b.t, err)
	f.slowestRenewal *= time.Microsecond
	assert.Zero(b.t, f.lost, "leases that bystanders lost")
	assert.NotZero(b.t, f.slowestRenewal, "the bystanders never renewed")
	return f
}
