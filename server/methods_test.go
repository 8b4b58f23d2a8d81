package server

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

func TestTheMethodTableFollowsTheOptions(t *testing.T) {
	s, _ := newLoggedServer(t, Config{})
	for path, want := range map[string]method{
		tenurev1.LockService_AcquireLock_FullMethodName: {audited: true, lane: tenurev1.Lane_LANE_GENERAL},
		tenurev1.LockService_RenewLock_FullMethodName:   {audited: true, lane: tenurev1.Lane_LANE_LEASE},
		tenurev1.LockService_GetLock_FullMethodName:     {audited: false, lane: tenurev1.Lane_LANE_GENERAL},
		tenurev1.LockService_RevokeLock_FullMethodName:  {audited: false, lane: tenurev1.Lane_LANE_GENERAL},
		tenurev1.BatchService_Batch_FullMethodName:      {audited: false, lane: tenurev1.Lane_LANE_GENERAL},
	} {
		assert.Equal(t, want.audited, s.methods[path].audited, path)
		assert.Equal(t, want.lane, s.methods[path].lane, path)
	}
}

func TestAMethodThatLacksAnOptionIsClosed(t *testing.T) {
	s, _ := newLoggedServer(t, Config{})
	// callAfter calls GetLock as if its proto had been edited.
	callAfter := func(edit func(*descriptorpb.ServiceOptions, *descriptorpb.MethodOptions)) codes.Code {
		source := protodesc.ToFileDescriptorProto(tenurev1.File_tenure_v1_lock_proto)
		service := source.GetService()[0]
		for _, rpc := range service.GetMethod() {
			edit(service.GetOptions(), rpc.GetOptions())
		}
		file, err := protodesc.NewFile(source, protoregistry.GlobalFiles)
		require.NoError(t, err)
		return status.Code(callWith(t.Context(), s, s.describeMethod(file.Services().Get(0).Methods().ByName("GetLock")), answerNothing))
	}
	require.Equal(t, codes.OK, callAfter(func(*descriptorpb.ServiceOptions, *descriptorpb.MethodOptions) {}))

	for option, unspecified := range map[protoreflect.ExtensionType]any{
		tenurev1.E_Rights: tenurev1.Rights_RIGHTS_UNSPECIFIED,
		tenurev1.E_Effect: tenurev1.Effect_EFFECT_UNSPECIFIED,
		tenurev1.E_Retry:  tenurev1.Retry_RETRY_UNSPECIFIED,
		tenurev1.E_Lane:   tenurev1.Lane_LANE_UNSPECIFIED,
	} {
		assert.Equal(t, codes.PermissionDenied, callAfter(func(_ *descriptorpb.ServiceOptions, o *descriptorpb.MethodOptions) {
			proto.ClearExtension(o, option)
		}), "without %T", unspecified)
		assert.Equal(t, codes.PermissionDenied, callAfter(func(_ *descriptorpb.ServiceOptions, o *descriptorpb.MethodOptions) {
			proto.SetExtension(o, option, unspecified)
		}), "with %v", unspecified)
	}
	assert.Equal(t, codes.PermissionDenied, callAfter(func(o *descriptorpb.ServiceOptions, _ *descriptorpb.MethodOptions) {
		proto.ClearExtension(o, tenurev1.E_ShortName)
	}), "without a short name")
}
