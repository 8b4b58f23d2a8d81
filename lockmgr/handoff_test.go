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
)

var waiting = Request{Name: name, TTL: new(time.Hour), Wait: new(time.Hour)}

// listeningWaiter puts a waiter in the queue that reports its wake-ups, and tries again only when the test says so.
func listeningWaiter(t *testing.T, m *Manager) (*acquisition, <-chan struct{}) {
	a, err := m.newAcquisition(ns, waiting)
	require.NoError(t, err)
	wakeUps := make(chan struct{}, 10)
	go func() {
		wait := store.Wait{Partition: a.lock.Partition, Topics: []string{a.id}, Timeout: store.Forever}
		_ = m.store.Await(t.Context(), wait, func(bool) (store.Next, error) {
			wakeUps <- struct{}{}
			return store.RetryWithoutRecheck(store.Forever), nil
		})
	}()
	<-wakeUps
	out, err := a.tryAcquire(t.Context(), true)
	require.NoError(t, err)
	require.True(t, out.queued)
	t.Cleanup(m.keepAlive(a.lock, a.id, a.position))
	// A refresh would make up for a wake-up that is missing.
	m.mu.Lock()
	defer m.mu.Unlock()
	m.localQueues[a.lock.key].timer.Stop()
	return a, wakeUps
}

func awaitWakeUp(t *testing.T, wakeUps <-chan struct{}) {
	t.Helper()
	rig.Eventually(t, "a wake-up", func() bool { return len(wakeUps) > 0 })
	<-wakeUps
}

func published(t *testing.T, node *rig.Redis) string {
	return node.Client.InfoMap(t.Context(), "commandstats").Item("Commandstats", "cmdstat_publish")
}

func TestReleaseWakesItsOwnInstancesHeadBeforeAndAfter(t *testing.T) {
	t.Parallel()
	node := rig.StartRedis(t, rig.RedisOptions{})
	proxy := rig.StartProxy(t, node.Addr)
	m := openManager(t, "redis://"+proxy.Addr)
	held, err := m.Acquire(t.Context(), ns, waiting)
	require.NoError(t, err)
	// This loads the script, whose second send would be a wake-up too.
	_, err = m.Release(t.Context(), ns, name, "unknown", nil)
	require.NoError(t, err)
	head, wakeUps := listeningWaiter(t, m)

	trap, result := proxy.HoldReply(holderID(held.ID)), make(chan error, 1)
	go func() {
		_, err := m.Release(t.Context(), ns, name, held.ID, nil)
		result <- err
	}()
	trap.Wait()
	awaitWakeUp(t, wakeUps)
	trap.Release()
	require.NoError(t, <-result)
	awaitWakeUp(t, wakeUps)
	require.Empty(t, published(t, node))

	out, err := head.tryAcquire(t.Context(), true)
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
	held, err := here.Acquire(t.Context(), ns, waiting)
	require.NoError(t, err)
	head, headWakeUps := listeningWaiter(t, there)
	second, secondWakeUps := listeningWaiter(t, here)

	released, err := here.Release(t.Context(), ns, name, held.ID, nil)
	require.NoError(t, err)
	require.True(t, released.Ended)
	awaitWakeUp(t, secondWakeUps)
	out, err := second.tryAcquire(t.Context(), true)
	require.NoError(t, err)
	require.True(t, out.queued)

	awaitWakeUp(t, headWakeUps)
	require.NotEmpty(t, published(t, node))
	out, err = head.tryAcquire(t.Context(), true)
	require.NoError(t, err)
	require.Greater(t, out.lease.Fence, held.Fence)
}

func TestFirstLocalWaiterHasTheEarliestPosition(t *testing.T) {
	m, l, r := openManager(t, ""), locate(ns, name), rand.New(rand.NewPCG(1, 2))
	positions, leave := r.Perm(100), map[int]func(){}
	for _, position := range positions {
		leave[position] = m.keepAlive(l, strconv.Itoa(position), int64(position))
	}
	r.Shuffle(len(positions), func(i, j int) { positions[i], positions[j] = positions[j], positions[i] })
	for i, position := range positions {
		require.Equal(t, strconv.Itoa(slices.Min(positions[i:])), m.firstLocalWaiter(l))
		leave[position]()
	}
	require.Empty(t, m.firstLocalWaiter(l))
}
