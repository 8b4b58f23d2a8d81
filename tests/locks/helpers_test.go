// Package locks tests LockService through plain stubs and real server processes.
package locks

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/durationpb"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

// Leases and waits of this length never end by themselves during a test.
const long = time.Hour

type (
	request = tenurev1.AcquireLockRequest
	lease   = tenurev1.Lease
)

var dur = durationpb.New

func exclusive(name string) *request {
	return &request{Name: name, Ttl: dur(long), RequestId: suite.RequestID()}
}

func shared(name string, maxHolders int32) *request {
	r := exclusive(name)
	r.Mode, r.MaxHolders = tenurev1.LockMode_LOCK_MODE_SHARED, maxHolders
	return r
}

func lasting(ttl time.Duration, r *request) *request {
	r.Ttl = dur(ttl)
	return r
}

// server makes the calls of one test to one instance. A method that returns no error requires success.
type server struct {
	t   *testing.T
	ctx context.Context
	tenurev1.LockServiceClient
}

func both(t *testing.T, env *suite.Env) (a, b server) {
	return server{t, env.Ctx, env.A.Locks}, server{t, env.Ctx, env.B.Locks}
}

func dial(t *testing.T, addr string) server {
	return dialIn(t, addr, "")
}

func dialIn(t *testing.T, addr, namespace string) server {
	return server{t, suite.Context(t), suite.Dial(t, addr, namespace).Locks}
}

func start(t *testing.T, url string, flags ...string) server {
	return dial(t, suite.StartServer(t, append([]string{"--redis", url}, flags...)...).Addr)
}

func (s server) try(r *request) (*lease, error) {
	resp, err := s.AcquireLock(s.ctx, r)
	return resp.GetLease(), err
}

func (s server) take(r *request) *lease {
	s.t.Helper()
	l, err := s.try(r)
	require.NoError(s.t, err)
	return l
}

func (s server) refused(r *request) {
	s.t.Helper()
	_, err := s.try(r)
	requireHeld(s.t, err)
}

func (s server) renew(l *lease, ttl time.Duration) (*lease, error) {
	resp, err := s.RenewLock(s.ctx, &tenurev1.RenewLockRequest{Name: l.Name, LeaseId: l.LeaseId, Ttl: dur(ttl)})
	return resp.GetLease(), err
}

func (s server) release(l *lease) bool {
	s.t.Helper()
	resp, err := s.ReleaseLock(s.ctx, &tenurev1.ReleaseLockRequest{Name: l.Name, LeaseId: l.LeaseId})
	require.NoError(s.t, err)
	return resp.Released
}

func (s server) withdraw(r *request) bool {
	s.t.Helper()
	resp, err := s.ReleaseLock(s.ctx, &tenurev1.ReleaseLockRequest{Name: r.Name, RequestId: r.RequestId})
	require.NoError(s.t, err)
	return resp.Released
}

func (s server) revoke(l *lease, force bool) bool {
	s.t.Helper()
	resp, err := s.RevokeLock(s.ctx, &tenurev1.RevokeLockRequest{Name: l.Name, Fence: l.Fence, Force: force, Reason: "stuck"})
	require.NoError(s.t, err)
	return resp.Revoked
}

func (s server) get(name string) *tenurev1.GetLockResponse {
	s.t.Helper()
	resp, err := s.GetLock(s.ctx, &tenurev1.GetLockRequest{Name: name})
	require.NoError(s.t, err)
	return resp
}

func (s server) awaitWaiters(name string, n int) {
	s.t.Helper()
	rig.Eventually(s.t, "the queue to have its length", func() bool { return int(s.get(name).Waiters) == n })
}

func (s server) awaitFree(name string) {
	s.t.Helper()
	rig.Eventually(s.t, "the lock to be free", func() bool { return len(s.get(name).Holders) == 0 })
}

// waiter is an acquire in progress.
type waiter struct {
	t      *testing.T
	cancel context.CancelFunc
	done   chan struct{}
	resp   *tenurev1.AcquireLockResponse
	err    error
}

// wait starts an acquire, which waits as long as it takes unless r says otherwise.
func (s server) wait(r *request) *waiter {
	if r.Wait == nil {
		r.Wait = dur(long)
	}
	ctx, cancel := context.WithCancel(s.ctx)
	w := &waiter{t: s.t, cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(w.done)
		w.resp, w.err = s.AcquireLock(ctx, r)
	}()
	return w
}

// queue is wait, and returns once the acquire has its place.
func (s server) queue(r *request) *waiter {
	s.t.Helper()
	before := int(s.get(r.Name).Waiters)
	w := s.wait(r)
	s.awaitWaiters(r.Name, before+1)
	return w
}

func (w *waiter) granted() *lease {
	w.t.Helper()
	require.NoError(w.t, w.failure())
	return w.resp.Lease
}

func (w *waiter) failure() error {
	<-w.done
	return w.err
}

func fences(holders []*tenurev1.LockHolder) []int64 {
	all := []int64{}
	for _, holder := range holders {
		all = append(all, holder.Fence)
	}
	return all
}

func requireHeld(t *testing.T, err error) {
	t.Helper()
	suite.RequireReason(t, err, codes.Aborted, tenurev1.ErrorReason_ERROR_REASON_LOCK_HELD)
}

func requireLost(t *testing.T, err error) {
	t.Helper()
	suite.RequireReason(t, err, codes.FailedPrecondition, tenurev1.ErrorReason_ERROR_REASON_LEASE_LOST)
}

func requireWithdrawn(t *testing.T, err error) {
	t.Helper()
	suite.RequireReason(t, err, codes.Aborted, tenurev1.ErrorReason_ERROR_REASON_ACQUIRE_WITHDRAWN)
}
