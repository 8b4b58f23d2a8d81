package codec

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/durationpb"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

// onEveryMessage gives check random messages of each type in the API, and protobuf's encoding of them.
func onEveryMessage(t *testing.T, check func(t *testing.T, r *rand.Rand, message proto.Message, encoded []byte)) {
	types := 0
	for kind := range protoregistry.GlobalTypes.RangeMessages {
		if kind.Descriptor().ParentFile().Package() != "tenure.v1" {
			continue
		}
		types++
		t.Run(string(kind.Descriptor().Name()), func(t *testing.T) {
			r := rand.New(rand.NewPCG(1, 2))
			for range 40 {
				message := fill(r, kind.New()).Interface()
				encoded, err := proto.Marshal(message)
				require.NoError(t, err)
				check(t, r, message, encoded)
			}
		})
	}
	require.Greater(t, types, 100)
}

func fill(r *rand.Rand, message protoreflect.Message) protoreflect.Message {
	fields := message.Descriptor().Fields()
	for i := range fields.Len() {
		switch field := fields.Get(i); {
		case r.IntN(3) == 0:
		case field.IsList():
			list := message.Mutable(field).List()
			for range r.IntN(3) {
				list.Append(randomValue(r, field, list.NewElement()))
			}
		default:
			message.Set(field, randomValue(r, field, message.NewField(field)))
		}
	}
	return message
}

func randomValue(r *rand.Rand, field protoreflect.FieldDescriptor, zero protoreflect.Value) protoreflect.Value {
	n := []int64{0, 1, -1, 127, 128, math.MaxInt32, math.MinInt32, math.MaxInt64, math.MinInt64, r.Int64()}[r.IntN(10)]
	text := strings.Repeat([]string{"a", "é", "\x00"}[r.IntN(3)], []int{0, 1, 5, 22, 60 + r.IntN(70), 200}[r.IntN(6)])
	if field.Message() != nil {
		return protoreflect.ValueOf(fill(r, zero.Message()))
	}
	return protoreflect.ValueOf(map[protoreflect.Kind]any{
		protoreflect.StringKind: text, protoreflect.BytesKind: []byte(text + "\xff"), protoreflect.BoolKind: n != 0,
		protoreflect.Int32Kind: int32(n), protoreflect.Int64Kind: n, protoreflect.Uint32Kind: uint32(n),
		protoreflect.EnumKind: protoreflect.EnumNumber(n), protoreflect.DoubleKind: float64(n),
	}[field.Kind()])
}

func TestWritesWhatProtobufWrites(t *testing.T) {
	onEveryMessage(t, func(t *testing.T, _ *rand.Rand, message proto.Message, want []byte) {
		got, err := Marshal(message)
		require.NoError(t, err)
		buffers, err := GRPC{}.Marshal(message)
		require.NoError(t, err)
		// Neither result may lie in memory that the next message uses.
		_, err = Marshal(&tenurev1.GetLockRequest{Name: strings.Repeat("?", 100)})
		require.NoError(t, err)
		require.Equal(t, string(want), string(got))
		require.Equal(t, string(want), string(buffers.Materialize()))
	})
}

func TestReadsWhatProtobufReads(t *testing.T) {
	onEveryMessage(t, func(t *testing.T, r *rand.Rand, message proto.Message, encoded []byte) {
		// Two encodings in a row are a message with repeats, and with its fields out of order.
		other, err := proto.Marshal(fill(r, message.ProtoReflect().New()).Interface())
		require.NoError(t, err)
		unknown := []byte{0xf8, 0x01, 7}
		inputs := [][]byte{encoded, slices.Concat(encoded, other), slices.Concat(encoded, unknown), encoded[:r.IntN(len(encoded)+1)]}
		for range min(len(encoded), 8) {
			damaged := bytes.Clone(encoded)
			damaged[r.IntN(1+r.IntN(len(damaged)))] ^= 1 << r.IntN(8)
			inputs = append(inputs, damaged)
		}
		for _, input := range inputs {
			want, got, lent := message.ProtoReflect().New().Interface(), proto.Clone(message), bytes.Clone(input)
			wantErr, err := proto.Unmarshal(input, want), GRPC{}.Unmarshal(mem.BufferSlice{mem.SliceBuffer(lent)}, got)
			clear(lent) // gRPC reuses it.
			if wantErr != nil {
				require.EqualError(t, err, wantErr.Error(), "%x", input)
			} else if err != nil || !proto.Equal(want, got) {
				t.Fatalf("%x gave %v and the error %v, not %v", input, got, err, want)
			}
		}
	})
}

func TestTextMustBeUTF8(t *testing.T) {
	for _, message := range []proto.Message{
		&tenurev1.AcquireLockRequest{Name: "\xff", Owner: "valid"},
		&tenurev1.AcquireLockResponse{Lease: &tenurev1.Lease{LeaseId: "\xff"}},
		&tenurev1.BatchRequest{Calls: []*tenurev1.BatchCall{{Method: "\xff"}}},
	} {
		_, err := Marshal(message)
		require.ErrorContains(t, err, "invalid UTF-8")
		_, err = GRPC{}.Marshal(message)
		require.ErrorContains(t, err, "invalid UTF-8")
	}
}

// Protobuf would hide a shortcut that had stopped working.
func TestUsualMessagesTakeTheShortcuts(t *testing.T) {
	second, long := &durationpb.Duration{Seconds: 1}, make([]byte, 20_000)
	call := &tenurev1.BatchCall{Method: "/a", Request: long, Timeout: second}
	for _, message := range []proto.Message{
		&tenurev1.AcquireLockRequest{Name: "a", Ttl: second, Wait: second, Owner: "b", RequestId: []byte{1}},
		&tenurev1.AcquireLockResponse{Lease: &tenurev1.Lease{Name: "a", Fence: 1 << 50, Ttl: second}, Waited: &durationpb.Duration{}},
		&tenurev1.BatchRequest{Calls: slices.Repeat([]*tenurev1.BatchCall{call, {Method: "/b"}}, 3)},
		&tenurev1.BatchResponse{Answers: slices.Repeat([]*tenurev1.BatchAnswer{{Response: []byte{1}}, {Call: 1, Status: []byte{2}}}, maxEntries/2)},
	} {
		var w writer
		require.True(t, w.write(message))
		got := message.ProtoReflect().New().Interface()
		require.True(t, readPlain(w.data, got) || readBatch(w.data, got))
		require.True(t, proto.Equal(message, got))
	}
}
