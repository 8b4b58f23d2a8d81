package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"runtime"
	"strings"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/durationpb"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

// The benchmark runs itself as "bench serve KIND ADDRESS ADDRESS ADDRESS" to give these servers processes of their own.
const (
	serveCommand = "serve"

	peerEtcd         = "etcd"
	peerEtcdUnsynced = "etcd-unsynced"
	peerNoop         = "noop"
)

func servePeer(ctx context.Context, args []string) error {
	if len(args) != 4 {
		return errors.New("serve takes a kind and three addresses")
	}
	switch kind := args[0]; kind {
	case peerEtcd, peerEtcdUnsynced:
		return serveEtcd(ctx, kind == peerEtcd, args[1], args[2], args[3])
	case peerNoop:
		return serveNoop(ctx, args[1])
	default:
		return fmt.Errorf("cannot serve %q", kind)
	}
}

func serveEtcd(ctx context.Context, d durability, grpcAddr, httpAddr, peerAddr string) error {
	urls := func(addr string) []url.URL { return []url.URL{{Scheme: "http", Host: addr}} }
	config := embed.NewConfig()
	config.Dir = "data"
	config.UnsafeNoFsync = d == unsynced
	config.LogLevel = "error"
	config.ListenClientUrls, config.AdvertiseClientUrls = urls(grpcAddr), urls(grpcAddr)
	config.ListenPeerUrls, config.AdvertisePeerUrls = urls(peerAddr), urls(peerAddr)
	config.InitialCluster = config.InitialClusterFromName(config.Name)
	// With HTTP on another port, gRPC has its listener to itself, with no multiplexer in front.
	config.ListenClientHttpUrls, config.EnableGRPCGateway = urls(httpAddr), false
	// The shortest that etcd allows. A lone member only starts sooner for it.
	config.ElectionMs = 5 * config.TickMs
	etcd, err := embed.StartEtcd(config)
	if err != nil {
		return err
	}
	defer etcd.Close()
	select {
	case <-ctx.Done():
		return nil
	case err := <-etcd.Err():
		return err
	}
}

// serveNoop has the transport settings that speed up Tenure's server, and none of its interceptors.
func serveNoop(ctx context.Context, addr string) error {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	defer runtime.KeepAlive(make([]byte, 32<<20)) // as in tenure serve
	server := grpc.NewServer(grpc.StaticStreamWindowSize(2<<20), grpc.StaticConnWindowSize(16<<20), grpc.NumStreamWorkers(manyCallers))
	tenurev1.RegisterLockServiceServer(server, noopLocks{})
	defer context.AfterFunc(ctx, server.Stop)()
	return server.Serve(listener)
}

// noopLocks does nothing, and answers with messages of a real answer's size.
type noopLocks struct {
	tenurev1.UnimplementedLockServiceServer
}

var noopLeaseID = strings.Repeat("x", 22)

func (noopLocks) AcquireLock(_ context.Context, r *tenurev1.AcquireLockRequest) (*tenurev1.AcquireLockResponse, error) {
	lease := &tenurev1.Lease{Name: r.GetName(), LeaseId: noopLeaseID, Fence: 1 << 50, Ttl: r.GetTtl()}
	return &tenurev1.AcquireLockResponse{Lease: lease, Waited: durationpb.New(time.Microsecond)}, nil
}

func (noopLocks) ReleaseLock(context.Context, *tenurev1.ReleaseLockRequest) (*tenurev1.ReleaseLockResponse, error) {
	return &tenurev1.ReleaseLockResponse{Released: true}, nil
}
