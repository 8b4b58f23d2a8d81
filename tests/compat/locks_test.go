package compat

import (
	"strings"

	"github.com/stretchr/testify/require"

	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

func locks(f *fixture) func() {
	c := pb.NewLockServiceClient(f.conn)
	share := func(owner string) *pb.AcquireLockRequest {
		return &pb.AcquireLockRequest{Name: "shared", Ttl: hour, Owner: owner, Mode: pb.LockMode_LOCK_MODE_SHARED, MaxHolders: 2}
	}
	held := repeated(f, c.AcquireLock, &pb.AcquireLockRequest{Name: "held", Ttl: hour, Owner: "ann", Metadata: data}).Lease
	kept := repeated(f, c.AcquireLock, share("ann")).Lease
	revoked := once(f, c.AcquireLock, share("bob")).Lease
	repeated(f, c.RevokeLock, &pb.RevokeLockRequest{Name: "shared", Fence: revoked.Fence, Reason: "stuck"})
	withdrawn := []byte("a withdrawn request")
	once(f, c.ReleaseLock, &pb.ReleaseLockRequest{Name: "free", RequestId: withdrawn})
	repeated(f, c.ListLocks, &pb.ListLocksRequest{Prefix: "held"})
	repeated(f, c.GetLock, &pb.GetLockRequest{Name: "shared"})

	return func() {
		require.Equal(f, hour.Seconds, call(f, c.GetLock, &pb.GetLockRequest{Name: "held"}).Holders[0].Remaining.Seconds)
		_, err := c.AcquireLock(f.Context(), &pb.AcquireLockRequest{Name: "held"})
		require.Equal(f, pb.ErrorReason_ERROR_REASON_LOCK_HELD, suite.Reason(err))
		require.Equal(f, held.Fence, call(f, c.RenewLock, &pb.RenewLockRequest{Name: "held", LeaseId: held.LeaseId}).Lease.Fence)
		require.True(f, call(f, c.ReleaseLock, &pb.ReleaseLockRequest{Name: "held", LeaseId: held.LeaseId}).Released)
		// The clock has not moved, so only the stored fence can make this one greater.
		require.Greater(f, call(f, c.AcquireLock, &pb.AcquireLockRequest{Name: "held"}).Lease.Fence, held.Fence)

		_, err = c.RenewLock(f.Context(), &pb.RenewLockRequest{Name: "shared", LeaseId: revoked.LeaseId})
		require.ErrorContains(f, err, "stuck")
		require.True(f, call(f, c.ReleaseLock, &pb.ReleaseLockRequest{Name: "shared", LeaseId: kept.LeaseId}).Released)
		require.Greater(f, call(f, c.AcquireLock, share("cat")).Lease.Fence, revoked.Fence)

		_, err = c.AcquireLock(f.Context(), &pb.AcquireLockRequest{Name: "free", RequestId: withdrawn})
		require.Equal(f, pb.ErrorReason_ERROR_REASON_ACQUIRE_WITHDRAWN, suite.Reason(err))
	}
}

func lockQueue(f *fixture) func() {
	c := pb.NewLockServiceClient(f.conn)
	held := once(f, c.AcquireLock, &pb.AcquireLockRequest{Name: "busy", Ttl: hour}).Lease
	waiter := &pb.AcquireLockRequest{Name: "busy", Wait: hour, RequestId: []byte("a request that waits")}
	if f.writing {
		go func() { _, _ = c.AcquireLock(f.Context(), waiter) }() // It is still waiting when the fixture is saved.
		rig.Eventually(f, "a waiter", func() bool { return call(f, c.GetLock, &pb.GetLockRequest{Name: "busy"}).Waiters == 1 })
	}
	repeated(f, c.GetLock, &pb.GetLockRequest{Name: "busy"})

	return func() {
		call(f, c.ReleaseLock, &pb.ReleaseLockRequest{Name: "busy", LeaseId: held.LeaseId})
		_, err := c.AcquireLock(f.Context(), &pb.AcquireLockRequest{Name: "busy"})
		require.Equal(f, pb.ErrorReason_ERROR_REASON_LOCK_HELD, suite.Reason(err))
		waiter.Wait = nil
		require.Greater(f, call(f, c.AcquireLock, waiter).Lease.Fence, held.Fence)
	}
}

func lockBridge(f *fixture) func() {
	bridge := func() (*rig.Server, pb.LockServiceClient) {
		server := f.serve("--bridge", "default=old/")
		return server, pb.NewLockServiceClient(suite.Dial(f, server.Addr, "").Conn)
	}
	leaseID := f.keep("lease", func() string {
		server, c := bridge()
		lease := call(f, c.AcquireLock, &pb.AcquireLockRequest{Name: "bridged", Ttl: hour}).Lease
		server.Kill()
		// The bridge is announced in every partition, of which the lock's is enough.
		partition, _, _ := strings.Cut(f.keys("tenure:*:bridged")[0], "}")
		for _, key := range f.keys("tenure:*") {
			if !strings.HasPrefix(key, partition+"}") {
				f.do("DEL", key)
			}
		}
		return lease.LeaseId
	})

	return func() {
		_, err := pb.NewLockServiceClient(f.conn).AcquireLock(f.Context(), &pb.AcquireLockRequest{Name: "bridged"})
		require.Equal(f, pb.ErrorReason_ERROR_REASON_BRIDGE_MISMATCH, suite.Reason(err))
		_, c := bridge()
		call(f, c.RenewLock, &pb.RenewLockRequest{Name: "bridged", LeaseId: leaseID})
		require.Len(f, f.keys("old/*"), 1)
		require.True(f, call(f, c.ReleaseLock, &pb.ReleaseLockRequest{Name: "bridged", LeaseId: leaseID}).Released)
		require.Empty(f, f.keys("old/*"))
	}
}
