// Package topology tests Tenure on replicated, sharded and managed Redis.
package topology

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/tenure-dev/tenure/internal/store"
	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

const namespace = "topology"

// hour outlasts any test.
var hour = durationpb.New(time.Hour)

// service is a server, and plain stubs that reach it.
type service struct {
	*suite.Stubs
	t       *testing.T
	server  *rig.Server
	retries atomic.Int64 // made by persist
}

func serve(t *testing.T, url string, flags ...string) *service {
	t.Helper()
	// A retry must find its receipt however slowly the test runs.
	server := rig.StartServer(t, append([]string{"--redis", url, "--replay-window", "10m"}, flags...)...)
	return &service{Stubs: suite.Dial(t, server.Addr, namespace), t: t, server: server}
}

// refusal runs a server that must not start, and returns what it said.
func refusal(t *testing.T, url string, flags ...string) string {
	t.Helper()
	args := []string{"serve", "--listen", rig.FreeAddr(t), "--admin-listen", "off", "--redis", url}
	process := rig.StartProcess(t, rig.ProcessOptions{Binary: rig.Build(t, "./cmd/tenure"), Args: append(args, flags...)})
	require.Equal(t, 1, process.Wait())
	return process.Stderr()
}

// persist repeats a call while it is UNAVAILABLE, as any caller would. Any goroutine may use it.
func (s *service) persist(call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(s.t.Context(), 2*rig.Patience)
	defer cancel()
	for ; ; s.retries.Add(1) {
		if err := call(ctx); status.Code(err) != codes.Unavailable {
			return err
		}
		time.Sleep(20 * time.Millisecond)
	}
}

type method[Request, Response any] func(context.Context, Request, ...grpc.CallOption) (Response, error)

// answer is persist for one RPC.
func answer[Request, Response any](s *service, rpc method[Request, Response], request Request) (response Response, err error) {
	err = s.persist(func(ctx context.Context) (err error) {
		response, err = rpc(ctx, request)
		return err
	})
	return response, err
}

// must is answer for an RPC that has to succeed.
func must[Request, Response any](s *service, rpc method[Request, Response], request Request) Response {
	s.t.Helper()
	response, err := answer(s, rpc, request)
	require.NoError(s.t, err)
	return response
}

func acquiring(name string) *pb.AcquireLockRequest {
	return &pb.AcquireLockRequest{Name: name, Ttl: hour, RequestId: suite.RequestID()}
}

func renewing(lease *pb.Lease) *pb.RenewLockRequest {
	return &pb.RenewLockRequest{Name: lease.Name, LeaseId: lease.LeaseId, Ttl: hour}
}

func (s *service) lock(name string) *pb.Lease {
	s.t.Helper()
	return must(s, s.Locks.AcquireLock, acquiring(name)).Lease
}

// queueBehind puts a waiter behind a lease. The returned func releases the lease, and sees the waiter take over.
func (s *service) queueBehind(lease *pb.Lease) (handOver func()) {
	s.t.Helper()
	request := acquiring(lease.Name)
	request.Wait = hour
	var granted *pb.AcquireLockResponse
	result := make(chan error, 1)
	go func() {
		var err error
		granted, err = answer(s, s.Locks.AcquireLock, request)
		result <- err
	}()
	rig.Eventually(s.t, "a waiter", func() bool { return must(s, s.Locks.GetLock, &pb.GetLockRequest{Name: lease.Name}).Waiters == 1 })
	return func() {
		s.t.Helper()
		must(s, s.Locks.ReleaseLock, &pb.ReleaseLockRequest{Name: lease.Name, LeaseId: lease.LeaseId})
		require.NoError(s.t, <-result)
		require.Greater(s.t, granted.Lease.Fence, lease.Fence)
	}
}

// requireTooFew makes a call until it fails for want of replicas. On a busy machine it may time out first.
func requireTooFew(t *testing.T, call func() error) {
	t.Helper()
	var err error
	rig.Eventually(t, "an answer from Redis", func() bool {
		err = call()
		return suite.Reason(err) != pb.ErrorReason_ERROR_REASON_STORE_UNAVAILABLE
	})
	suite.RequireReason(t, err, codes.Unavailable, pb.ErrorReason_ERROR_REASON_TOO_FEW_REPLICAS)
}

// keyOf is a key in the same slot as the named lock.
func keyOf(name string) string { return store.Namespace(namespace).Locate(name).Partition.Tag() }

func do(t *testing.T, node *rig.Redis, args ...any) any {
	t.Helper()
	reply, err := node.Client.Do(t.Context(), args...).Result()
	require.NoError(t, err)
	return reply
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
