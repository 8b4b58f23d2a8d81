package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/tests/rig"
)

func TestMain(m *testing.M) {
	// The library's reload of the slots ends with a sleep that Close does not interrupt.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/redis/go-redis/v9.(*clusterStateHolder).LazyReload.func1"))
}

const space = store.Namespace("test")

var thing = store.NewTransientKind("thing")

func script(source string) *store.Script {
	return store.LoadScript(fstest.MapFS{"test.lua": {Data: []byte(source)}}, "test.lua")
}

var (
	countScript     = script(`return {'ok', redis.call('INCR', KEYS[1])}`)
	countOnceScript = script(`local remember = include('store/receipt.lua')
return remember({'ok', redis.call('INCR', KEYS[1])})`)
	readScript = script(`return {'ok', redis.call('GET', KEYS[1]) or ''}`)
	wakeScript = script(`local wake = include('store/wake.lua')
wake(ARGV[1]) return {'ok'}`)
)

// open gives an engine that ends with the test. Its default time-out is one that a busy machine does not reach.
func open(t *testing.T, config Config) *Engine {
	t.Helper()
	e, err := tryOpen(t, config)
	require.NoError(t, err)
	return e
}

func tryOpen(t *testing.T, config Config) (*Engine, error) {
	config.Timeout = cmp.Or(config.Timeout, rig.Patience/2)
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	e, err := New(config)
	require.NoError(t, err)
	t.Cleanup(e.Close)
	if err := e.Check(t.Context()); err != nil {
		return nil, errors.New(store.Detail(err))
	}
	return e, nil
}

func keyOf(name string) string { return space.Locate(name).Key(thing, name) }

// on is a call of script with the one key of the named record.
func on(script *store.Script, name string, args ...any) store.Call {
	return store.Call{Script: script, Partition: space.Locate(name).Partition, Keys: []string{keyOf(name)}, Args: args}
}

func once(id store.RequestID, name string) store.Call {
	call := on(countOnceScript, name)
	call.Receipt = id.Receipt(space.Locate(name), "count")
	return call
}

func run(t *testing.T, e *Engine, call store.Call) store.Reply {
	t.Helper()
	reply, err := e.store.Run(t.Context(), call)
	require.NoError(t, err)
	return reply
}

func fails(t *testing.T, e *Engine, call store.Call) error {
	t.Helper()
	_, err := e.store.Run(t.Context(), call)
	require.Error(t, err)
	return err
}

func runEventually(t *testing.T, e *Engine, call store.Call) (reply store.Reply) {
	t.Helper()
	rig.Eventually(t, "a call to succeed", func() bool {
		var err error
		reply, err = e.store.Run(t.Context(), call)
		return err == nil
	})
	return reply
}

// start runs a call in the background.
func start(ctx context.Context, e *Engine, call store.Call) <-chan error {
	result := make(chan error, 1)
	go func() {
		_, err := e.store.Run(ctx, call)
		result <- err
	}()
	return result
}

func onEveryBuild(t *testing.T, test func(*testing.T, rig.RedisOptions)) {
	t.Parallel()
	for _, build := range rig.Builds(t) {
		t.Run(build.Name, func(t *testing.T) {
			t.Parallel()
			test(t, rig.RedisOptions{Binary: build.Binary})
		})
	}
}

func onEveryStore(t *testing.T, test func(*testing.T, *Engine)) {
	t.Run("embedded", func(t *testing.T) { test(t, open(t, Config{})) })
	onEveryBuild(t, func(t *testing.T, build rig.RedisOptions) {
		test(t, open(t, Config{URL: rig.StartRedis(t, build).URL()}))
	})
}

// proxied gives an engine that reaches its Redis through a proxy.
func proxied(t *testing.T, config Config) (*Engine, *rig.Redis, *rig.Proxy) {
	t.Helper()
	node := rig.StartRedis(t, rig.RedisOptions{})
	proxy := rig.StartProxy(t, node.Addr)
	config.URL = node.URLVia(proxy.Addr)
	return open(t, config), node, proxy
}

func tell(t *testing.T, node *rig.Redis, args ...any) any {
	t.Helper()
	reply, err := node.Client.Do(t.Context(), args...).Result()
	require.NoError(t, err)
	return reply
}

// logBook is a log that a test can read while it is written.
type logBook struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *logBook) logger() *slog.Logger { return slog.New(slog.NewTextHandler(l, nil)) }

func (l *logBook) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *logBook) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// onlyLane is the lane to a Redis that is not a Cluster.
func onlyLane(t *testing.T, e *Engine) *lane {
	n, err := e.nodeFor(t.Context(), "")
	require.NoError(t, err)
	return n.general
}

func awaitLane(t *testing.T, e *Engine, what string, cond func(*lane) bool) {
	t.Helper()
	l := onlyLane(t, e)
	rig.Eventually(t, what, func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return cond(l)
	})
}

func awaitQueue(t *testing.T, e *Engine, length int) {
	t.Helper()
	awaitLane(t, e, fmt.Sprint(length, " calls to queue"), func(l *lane) bool { return l.queue.Work() == time.Duration(length)*store.ScriptTime })
}

// stall holds up a pipeline until release is called, and makes later calls queue behind it.
func stall(t *testing.T, e *Engine, proxy *rig.Proxy) (release func()) {
	t.Helper()
	trap := proxy.HoldReply("stalled")
	ctx, cancel := context.WithCancel(t.Context())
	result := start(ctx, e, on(countScript, "stalled"))
	trap.Wait()
	cancel()
	require.ErrorIs(t, <-result, context.Canceled)
	return trap.Release
}

var oneReplica = Policy{Acks: AcksFixed, MinReplicas: new(1)}
