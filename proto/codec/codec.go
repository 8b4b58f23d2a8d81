// Package codec encodes Tenure's messages for the server and the Go SDK. It is not for use outside Tenure.
//
// It gives protobuf's results, sooner: a plain message with its fields in order is read and written without reflection.
// All else goes to protobuf, errors too. The one difference is that a shortcut writes no unknown fields.
package codec

import (
	"bytes"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
)

// Marshal is proto.Marshal.
func Marshal(message proto.Message) ([]byte, error) {
	w := newWriter()
	defer w.recycle()
	if !w.write(message) {
		return proto.Marshal(message)
	}
	return bytes.Clone(w.data), nil
}

// Unmarshal is proto.Unmarshal. The entries of a batch share memory, so to keep one is to keep them all.
func Unmarshal(data []byte, message proto.Message) error {
	if readPlain(data, message) || readBatch(data, message) {
		return nil
	}
	return proto.Unmarshal(data, message)
}

// GRPC stands in for gRPC's protobuf codec. It does not build on that one, which a program may have replaced.
type GRPC struct{}

// Name is empty, which leaves a call's content type as gRPC's default.
func (GRPC) Name() string { return "" }

// Marshal implements encoding.CodecV2.
func (GRPC) Marshal(message any) (mem.BufferSlice, error) {
	w := newWriter()
	defer w.recycle()
	if w.write(message) {
		return mem.BufferSlice{mem.Copy(w.data, mem.DefaultBufferPool())}, nil
	}
	data, err := proto.Marshal(message.(proto.Message))
	return mem.BufferSlice{mem.SliceBuffer(data)}, err
}

// Unmarshal implements encoding.CodecV2.
func (GRPC) Unmarshal(data mem.BufferSlice, message any) error {
	whole := data.MaterializeToBuffer(mem.DefaultBufferPool())
	defer whole.Free()
	return Unmarshal(whole.ReadOnlyData(), message.(proto.Message))
}
