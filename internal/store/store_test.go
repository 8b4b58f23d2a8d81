package store

import (
	"bytes"
	"cmp"
	"context"
	"log/slog"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/tenure-dev/tenure/tests/rig"
)

func TestMain(m *testing.M) {
	// The library's reload of the slots ends with a sleep that Close does not interrupt.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/redis/go-redis/v9.(*clusterStateHolder).LazyReload.func1"))
}

const space = Namespace("test")

var (
	countScript     = NewScript(`return {'ok', redis.call('INCR', KEYS[1])}`)
	countOnceScript = NewOnceScript(`return remember({'ok', redis.call('INCR', KEYS[1]), ARGV[1]})`)
	readScript      = NewScript(`return {'ok', redis.call('GET', KEYS[1]) or ''}`)
	wakeScript      = NewScript(`wake(ARGV[1]) return {'ok'}`)
)

// open gives a store that ends with the test. Its default time-out is one that a busy machine does not reach.
func open(t *testing.T, config Config) *Store {
	t.Helper()
	s, err := tryOpen(t, config)
	require.NoError(t, err)
	return s
}

func tryOpen(t *testing.T, config Config) (*Store, error) {
	config.Timeout = cmp.Or(config.Timeout, rig.Patience/2)
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	s, err := Open(t.Context(), config)
	if err == nil {
		t.Cleanup(s.Close)
	}
	return s, err
}

func keyOf(name string) string { return space.Locate(name).Key("thing", name) }

// on is a call of script with the one key of the named record.
func on(script *Script, name string, args ...any) Call {
	return Call{Script: script, Partition: space.Locate(name).Partition, Keys: []string{keyOf(name)}, Args: args}
}

func once(id RequestID, name, argument string) Call {
	call := on(countOnceScript, name, argument)
	call.Receipt = id.Receipt(space.Locate(name), "count", argument)
	return call
}

func run(t *testing.T, s *Store, call Call) Reply {
	t.Helper()
	reply, err := s.Run(t.Context(), call)
	require.NoError(t, err)
	return reply
}

func fails(t *testing.T, s *Store, call Call) error {
	t.Helper()
	_, err := s.Run(t.Context(), call)
	require.Error(t, err)
	return err
}

func runEventually(t *testing.T, s *Store, call Call) (reply Reply) {
	t.Helper()
	rig.Eventually(t, "a call to succeed", func() bool {
		var err error
		reply, err = s.Run(t.Context(), call)
		return err == nil
	})
	return reply
}

// start runs a call in the background.
func start(ctx context.Context, s *Store, call Call) <-chan error {
	result := make(chan error, 1)
	go func() {
		_, err := s.Run(ctx, call)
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

func onEveryStore(t *testing.T, test func(*testing.T, *Store)) {
	t.Run("embedded", func(t *testing.T) { test(t, open(t, Config{})) })
	onEveryBuild(t, func(t *testing.T, build rig.RedisOptions) {
		test(t, open(t, Config{URL: rig.StartRedis(t, build).URL()}))
	})
}

// proxied gives a store that reaches its Redis through a proxy.
func proxied(t *testing.T, config Config) (*Store, *rig.Redis, *rig.Proxy) {
	t.Helper()
	node := rig.StartRedis(t, rig.RedisOptions{})
	proxy := rig.StartProxy(t, node.Addr)
	config.URL = node.URLVia(proxy.Addr)
	return open(t, config), node, proxy
}

func do(t *testing.T, node *rig.Redis, args ...any) any {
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
