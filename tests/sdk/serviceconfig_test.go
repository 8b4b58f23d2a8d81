package sdk_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/rig"
)

func publishedConfig(t *testing.T) []byte {
	config, err := os.ReadFile(filepath.Join(rig.Root(t), "proto", "service_config.json"))
	require.NoError(t, err)
	return config
}

// A service config cannot see whether a request has a request_id, so it may retry only what is safe without one.
func TestServiceConfigRetriesWhatTheProtosCallSafe(t *testing.T) {
	type method struct{ Service, Method string }
	var config struct{ MethodConfig []struct{ Name []method } }
	require.NoError(t, json.Unmarshal(publishedConfig(t), &config))
	require.Len(t, config.MethodConfig, 1)

	var safe []method
	protoregistry.GlobalFiles.RangeFilesByPackage("tenure.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			service := file.Services().Get(i)
			for j := range service.Methods().Len() {
				if rpc := service.Methods().Get(j); proto.GetExtension(rpc.Options(), tenurev1.E_Retry) == tenurev1.Retry_RETRY_SAFE {
					safe = append(safe, method{string(service.FullName()), string(rpc.Name())})
				}
			}
		}
		return true
	})
	require.NotEmpty(t, safe)
	require.ElementsMatch(t, safe, config.MethodConfig[0].Name)
}

func TestServiceConfigGivesPlainStubsSafeRetries(t *testing.T) {
	w := newWorld(t)
	conn, err := grpc.NewClient(w.proxy.Addr,
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultServiceConfig(string(publishedConfig(t))))
	require.NoError(t, err)
	defer conn.Close()
	locks := tenurev1.NewLockServiceClient(conn)
	granted, err := locks.AcquireLock(w.ctx, &tenurev1.AcquireLockRequest{Name: "door"})
	require.NoError(t, err)

	trap := w.proxy.DropReply("door")
	renewed, err := locks.RenewLock(w.ctx, &tenurev1.RenewLockRequest{Name: "door", LeaseId: granted.GetLease().GetLeaseId()})
	require.NoError(t, err)
	require.Equal(t, granted.GetLease().GetFence(), renewed.GetLease().GetFence())
	trap.Wait()

	w.proxy.DropReply("book")
	_, err = locks.AcquireLock(w.ctx, &tenurev1.AcquireLockRequest{Name: "book", Mode: tenurev1.LockMode_LOCK_MODE_SHARED})
	require.Equal(t, codes.Unavailable, status.Code(err))
	require.Len(t, w.state("book").Holders, 1, "a repeat would have taken a second lease")
}
