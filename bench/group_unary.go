package main

import (
	"context"
	"crypto/rand"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/durationpb"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

// unaryGroup measures what a caller without the Go SDK gets, beside the most that unary gRPC could give it.
func unaryGroup() group {
	tenure := func(l *lab) (string, error) {
		redisAddr, err := l.startRedis(unsynced)
		if err != nil {
			return "", err
		}
		return l.startTenure("redis://"+redisAddr, "--acks", "none")
	}
	return group{
		scenarios: []scenario{{
			id: "unary", title: "256 callers, a lock each, generated stubs", unit: "cycles/s",
			contenders: []contender{
				{"tenure", "Tenure", cycles(manyCallers, stubLocks(tenure))},
				{"noop", "a server that does nothing", cycles(manyCallers, stubLocks(startNoop))},
			},
		}},
		goals: []goal{{id: "unary_vs_noop", table: "unary", row: "tenure", against: []string{"noop"}, atLeast: 0.55}},
	}
}

func startNoop(l *lab) (string, error) { return l.startPeer(peerNoop) }

func stubLocks(startServer func(*lab) (string, error)) lockSystem {
	return func(l *lab) (locker, error) {
		addr, err := startServer(l)
		if err != nil {
			return nil, err
		}
		conn, err := grpc.NewClient(addr, grpc.WithTransportCredentials(insecure.NewCredentials()))
		if err != nil {
			return nil, err
		}
		l.onClose(func() { _ = conn.Close() })
		stub := tenurev1.NewLockServiceClient(conn)
		return func(name string) (mutex, error) { return stubMutex(stub, name), nil }, nil
	}
}

func stubMutex(stub tenurev1.LockServiceClient, name string) mutex {
	ttl := durationpb.New(leaseTTL)
	return func(ctx context.Context) (func(context.Context) error, error) {
		acquired, err := stub.AcquireLock(ctx, &tenurev1.AcquireLockRequest{Name: name, Ttl: ttl, RequestId: []byte(rand.Text())})
		return func(ctx context.Context) error {
			reply, err := stub.ReleaseLock(ctx, &tenurev1.ReleaseLockRequest{Name: name, LeaseId: acquired.GetLease().GetLeaseId()})
			if err == nil && !reply.GetReleased() {
				return errNotHeld
			}
			return err
		}, err
	}
}
