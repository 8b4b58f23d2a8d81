package locks

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/suite"
)

type party struct {
	request *request
	waiter  *waiter
	lease   *lease
	revoked bool
}

func (p *party) shares() bool { return p.request.Mode == tenurev1.LockMode_LOCK_MODE_SHARED }

// model is all that a fair lock is: holders in the order of their grants, and a queue whose head enters when it fits.
type model struct {
	limit          int
	holders, queue []*party
}

func (m *model) fits(p *party) bool {
	return len(m.holders) == 0 || p.shares() && m.holders[0].shares() && len(m.holders) < m.limit
}

// admit moves those who now fit out of the queue, and returns them.
func (m *model) admit() (admitted []*party) {
	for len(m.queue) > 0 && m.fits(m.queue[0]) {
		admitted = append(admitted, m.queue[0])
		m.holders, m.queue = append(m.holders, m.queue[0]), m.queue[1:]
	}
	return admitted
}

// trial does the same to a model and to a real lock.
type trial struct {
	model
	name      string
	random    *rand.Rand
	lastFence int64
}

func queueAgreesWithItsModel(t *testing.T, env *suite.Env) {
	a, b := both(t, env)
	for seed := range uint64(4) {
		tr := &trial{model: model{limit: int(seed) + 1}, name: fmt.Sprint("seed-", seed), random: rand.New(rand.NewPCG(seed, 0))}
		steps := []func(server){tr.try, tr.wait, tr.wait, tr.wait, tr.end, tr.end, tr.end, tr.leave, tr.renew}
		for range 100 {
			s := []server{a, b}[tr.random.IntN(2)]
			steps[tr.random.IntN(len(steps))](s)
			for _, p := range tr.admit() {
				tr.granted(s, p, p.waiter.granted())
			}
			tr.compare(s)
		}
	}
}

func (tr *trial) newParty() *party {
	if tr.random.IntN(3) == 0 {
		return &party{request: exclusive(tr.name)}
	}
	return &party{request: shared(tr.name, int32(tr.limit))}
}

func (tr *trial) granted(s server, p *party, l *lease) {
	require.Greater(s.t, l.Fence, tr.lastFence, tr.name)
	p.lease, tr.lastFence = l, l.Fence
}

func (tr *trial) try(s server) {
	p := tr.newParty()
	if len(tr.queue) > 0 || !tr.fits(p) {
		s.refused(p.request)
		return
	}
	tr.granted(s, p, s.take(p.request))
	tr.holders = append(tr.holders, p)
}

func (tr *trial) wait(s server) {
	p := tr.newParty()
	p.waiter = s.wait(p.request)
	tr.queue = append(tr.queue, p)
}

func (tr *trial) pull(from *[]*party) *party {
	if len(*from) == 0 {
		return nil
	}
	i := tr.random.IntN(len(*from))
	p := (*from)[i]
	*from = slices.Delete(*from, i, i+1)
	return p
}

func (tr *trial) end(s server) {
	switch p, way := tr.pull(&tr.holders), tr.random.IntN(3); {
	case p == nil:
	case way == 0:
		require.True(s.t, s.release(p.lease), tr.name)
	case way == 1:
		require.True(s.t, s.withdraw(p.request), tr.name)
	default:
		require.True(s.t, s.revoke(p.lease, true), tr.name)
	}
}

func (tr *trial) leave(s server) {
	switch p := tr.pull(&tr.queue); {
	case p == nil:
	case tr.random.IntN(2) == 0:
		p.waiter.cancel()
	default:
		require.False(s.t, s.withdraw(p.request), tr.name)
		requireWithdrawn(s.t, p.waiter.failure())
	}
}

func (tr *trial) renew(s server) {
	for _, p := range tr.holders {
		if tr.random.IntN(4) == 0 {
			p.revoked = true
			require.True(s.t, s.revoke(p.lease, false), tr.name)
		}
		if _, err := s.renew(p.lease, long); p.revoked {
			requireLost(s.t, err)
		} else {
			require.NoError(s.t, err, tr.name)
		}
	}
}

func (tr *trial) compare(s server) {
	s.awaitWaiters(tr.name, len(tr.queue))
	want := []int64{}
	for _, p := range tr.holders {
		want = append(want, p.lease.Fence)
	}
	require.Equal(s.t, want, fences(s.get(tr.name).Holders), tr.name)
}
