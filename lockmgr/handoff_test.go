package lockmgr

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/storetest"
)

const hotLock, hotSpace = "hot", store.Namespace("test")

var hotRequest = Request{Name: hotLock, TTL: new(time.Hour), Wait: new(time.Hour)}

func openManager(t *testing.T, url string) *Manager {
	m := New(storetest.Open(t, url))
	t.Cleanup(m.Close)
	return m
}

// queue puts a waiter in the queue that asks only when the test says so.
func queue(t *testing.T, node *rig.Redis, m *Manager) (*attempt, <-chan struct{}) {
	a, err := m.newAttempt(hotSpace, hotRequest)
	require.NoError(t, err)
	hints := make(chan struct{}, 10)
	go func() {
		wait := store.Wait{Partition: a.lock.Partition, Topics: []string{a.id}, Timeout: store.Forever}
		_ = m.store.Await(t.Context(), wait, func(bool) (store.Next, error) {
			hints <- struct{}{}
			return store.RetryWithoutRecheck(store.Forever), nil
		})
	}()
	<-hints
	out, err := a.step(t.Context(), true)
	require.NoError(t, err)
	require.True(t, out.queued)
	t.Cleanup(m.stand(a.lock, a.id, a.place))
	// A refresh would make up for a hint that is missing, so the waiter is kept alive without one.
	keys := a.lock.call(nil).Keys
	require.NoError(t, node.Client.Eval(t.Context(), `redis.call('PERSIST', KEYS[2]) redis.call('PERSIST', KEYS[3])
		return redis.call('ZADD', KEYS[3], '9999999999999', ARGV[1])`, keys, a.id).Err())
	m.mu.Lock()
	defer m.mu.Unlock()
	m.lines[a.lock.key].timer.Stop()
	return a, hints
}

func awaitHint(t *testing.T, hints <-chan struct{}) {
	t.Helper()
	rig.Eventually(t, "a wake-up", func() bool { return len(hints) > 0 })
	<-hints
}

func published(t *testing.T, node *rig.Redis) string {
	return node.Client.InfoMap(t.Context(), "commandstats").Item("Commandstats", "cmdstat_publish")
}

func TestReleaseWakesItsOwnInstancesHeadBeforeAndAfter(t *testing.T) {
	t.Parallel()
	node := rig.StartRedis(t, rig.RedisOptions{})
	proxy := rig.StartProxy(t, node.Addr)
	m := openManager(t, "redis://"+proxy.Addr)
	held, err := m.Acquire(t.Context(), hotSpace, hotRequest)
	require.NoError(t, err)
	// This loads the script, whose second send would be a hint too.
	_, err = m.Release(t.Context(), hotSpace, hotLock, "unknown", nil)
	require.NoError(t, err)
	head, hints := queue(t, node, m)

	trap, result := proxy.HoldReply(holderID(held.ID)), make(chan error, 1)
	go func() {
		_, err := m.Release(t.Context(), hotSpace, hotLock, held.ID, nil)
		result <- err
	}()
	trap.Wait()
	awaitHint(t, hints)
	trap.Release()
	require.NoError(t, <-result)
	awaitHint(t, hints)
	require.Empty(t, published(t, node))

	out, err := head.step(t.Context(), true)
	require.NoError(t, err)
	require.Greater(t, out.lease.Fence, held.Fence)
}

func TestWaiterThatIsWokenEarlyDoesNotPassAnotherInstancesHead(t *testing.T) {
	t.Parallel()
	node := rig.StartRedis(t, rig.RedisOptions{})
	here, there := openManager(t, node.URL()), openManager(t, node.URL())
	rig.Eventually(t, "both instances to subscribe", func() bool {
		return node.Client.PubSubNumSub(t.Context(), "tenure:v1:wake").Val()["tenure:v1:wake"] == 2
	})
	held, err := here.Acquire(t.Context(), hotSpace, hotRequest)
	require.NoError(t, err)
	head, headHints := queue(t, node, there)
	second, secondHints := queue(t, node, here)

	released, err := here.Release(t.Context(), hotSpace, hotLock, held.ID, nil)
	require.NoError(t, err)
	require.True(t, released.Ended)
	awaitHint(t, secondHints)
	out, err := second.step(t.Context(), true)
	require.NoError(t, err)
	require.True(t, out.queued)

	awaitHint(t, headHints)
	require.NotEmpty(t, published(t, node))
	out, err = head.step(t.Context(), true)
	require.NoError(t, err)
	require.Greater(t, out.lease.Fence, held.Fence)
}

func TestFirstInLineHasTheEarliestPlace(t *testing.T) {
	m, l, r := openManager(t, ""), locate(hotSpace, hotLock), rand.New(rand.NewPCG(1, 2))
	places, leave := r.Perm(100), map[int]func(){}
	for _, place := range places {
		leave[place] = m.stand(l, strconv.Itoa(place), int64(place))
	}
	r.Shuffle(len(places), func(i, j int) { places[i], places[j] = places[j], places[i] })
	for i, place := range places {
		require.Equal(t, strconv.Itoa(slices.Min(places[i:])), m.firstInLine(l))
		leave[place]()
	}
	require.Empty(t, m.firstInLine(l))
}
