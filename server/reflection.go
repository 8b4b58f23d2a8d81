package server

import (
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/reflection"
)

// An answer of the reflection service takes as much CPU as dozens of other calls, and never waits its turn at Redis. A
// flood of them would keep renewals from the CPU, so an instance gives one in this time.
const reflectionPace = time.Millisecond

func registerReflection(r reflection.GRPCServer) {
	reflection.Register(pacedRegistrar{r, time.Tick(reflectionPace)})
}

// pacedRegistrar makes each request on the streams of its services wait for a tick.
type pacedRegistrar struct {
	reflection.GRPCServer
	ticks <-chan time.Time
}

func (r pacedRegistrar) RegisterService(desc *grpc.ServiceDesc, handlers any) {
	paced := *desc
	paced.Streams = slices.Clone(desc.Streams)
	for i, rpc := range desc.Streams {
		paced.Streams[i].Handler = func(handlers any, stream grpc.ServerStream) error {
			return rpc.Handler(handlers, pacedStream{stream, r.ticks})
		}
	}
	r.GRPCServer.RegisterService(&paced, handlers)
}

type pacedStream struct {
	grpc.ServerStream
	ticks <-chan time.Time
}

func (s pacedStream) RecvMsg(request any) error {
	if err := s.ServerStream.RecvMsg(request); err != nil {
		return err
	}
	select {
	case <-s.ticks:
		return nil
	case <-s.Context().Done():
		return s.Context().Err()
	}
}
