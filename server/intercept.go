package server

import (
	"context"

	"google.golang.org/grpc"
)

func (s *Server) unary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (response any, err error) {
	if ctx, err = admit(ctx); err == nil {
		response, err = handler(ctx, request)
	}
	return response, s.toStatus(ctx, info.FullMethod, err)
}

func (s *Server) stream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	ctx, err := admit(stream.Context())
	if err == nil {
		err = handler(service, callerStream{stream, ctx})
	}
	return s.toStatus(ctx, info.FullMethod, err)
}

// callerStream is a stream whose context knows the caller.
type callerStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s callerStream) Context() context.Context { return s.ctx }
