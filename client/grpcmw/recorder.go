package grpcmw

import (
	"context"
	"errors"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/tenure-dev/tenure/client/internal/guard"
)

// outcome is what is stored for duplicates. Its field names are part of the stored form.
type outcome struct {
	Failed          bool
	Type            string // the URL of Message's type
	Message         []byte // the response, or a google.rpc.Status
	Header, Trailer metadata.MD
}

func (o *outcome) replay(ctx context.Context) (any, error) {
	header := metadata.Join(o.Header, metadata.Pairs("idempotent-replayed", "true"))
	if err := errors.Join(grpc.SetHeader(ctx, header), grpc.SetTrailer(ctx, o.Trailer)); err != nil {
		return nil, err
	}
	if !o.Failed {
		return (&anypb.Any{TypeUrl: o.Type, Value: o.Message}).UnmarshalNew()
	}
	failure := status.New(codes.Unknown, "").Proto()
	if err := proto.Unmarshal(o.Message, failure); err != nil {
		return nil, err
	}
	return nil, status.ErrorProto(failure)
}

// recorder notes the metadata that a handler sends.
type recorder struct {
	grpc.ServerTransportStream
	mu sync.Mutex
	outcome
}

func (r *recorder) SetHeader(md metadata.MD) error {
	r.note(&r.Header, md)
	return r.ServerTransportStream.SetHeader(md)
}

func (r *recorder) SendHeader(md metadata.MD) error {
	r.note(&r.Header, md)
	return r.ServerTransportStream.SendHeader(md)
}

func (r *recorder) SetTrailer(md metadata.MD) error {
	r.note(&r.Trailer, md)
	return r.ServerTransportStream.SetTrailer(md)
}

func (r *recorder) note(kept *metadata.MD, md metadata.MD) {
	r.mu.Lock()
	defer r.mu.Unlock()
	*kept = metadata.Join(*kept, md)
	kept.Delete("set-cookie")
}

// conclude says what to store once the handler has returned.
func (r *recorder) conclude(reply any, failure error) (*outcome, guard.Fate) {
	switch status.Code(failure) {
	case codes.OK:
	case codes.InvalidArgument, codes.NotFound, codes.AlreadyExists, codes.PermissionDenied, codes.FailedPrecondition, codes.OutOfRange:
		reply, r.Failed = status.Convert(failure).Proto(), true
	default:
		return nil, guard.Retry
	}
	message, _ := reply.(proto.Message)
	packed, err := anypb.New(message)
	if err != nil {
		return nil, guard.Omit
	}
	r.Type, r.Message = packed.GetTypeUrl(), packed.GetValue()
	return &r.outcome, guard.Keep
}
