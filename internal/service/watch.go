package service

import (
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/tenure-dev/tenure/internal/store"
)

// sendShared sends a watcher the response that all watchers of a snapshot share. That is built and encoded once. A message
// writes its unknown fields out as they are, so the encoding travels in those, and each send only copies it.
func sendShared[T any](stream grpc.ServerStream, snapshot *store.Snapshot[T], build func(T) proto.Message) error {
	return stream.SendMsg(snapshot.Message(func(state T) any {
		response := build(state)
		encoded, err := proto.Marshal(response)
		if err != nil {
			return response // Each send then fails with that error.
		}
		shared := response.ProtoReflect().New()
		shared.SetUnknown(encoded)
		return shared.Interface()
	}))
}
