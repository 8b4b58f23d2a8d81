package worst

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
)

const (
	kib = 1 << 10
	mib = 1 << 20
	// uploaders is the number of callers for requests of hundreds of KiB.
	uploaders = 100
	// few is how many records of 1 MiB a case prepares.
	few = 16
)

var (
	// name is the name of whatever a case needs only one of.
	name = long(0)
	day  = durationpb.New(24 * time.Hour)
	// Redis would compress a repeated byte in some places, so payloads are text without a pattern.
	filler = func() []byte {
		var text bytes.Buffer
		for text.Len() < mib {
			text.WriteString(rand.Text())
		}
		return text.Bytes()
	}()
)

// long makes the i-th name of the greatest length. Names differ only at their end, which makes them slow to compare.
func long(i int) string { return padding + fmt.Sprintf("%012d", i) }

var padding = strings.Repeat("n", 500)

func payload(size int) []byte { return filler[:size:size] }

func list[T any](count int, item func(i int) T) []T {
	items := make([]T, count)
	for i := range items {
		items[i] = item(i)
	}
	return items
}

// nth goes round and round a list.
func nth[T any](items []T, i int) T { return items[i%len(items)] }

// always is for a case whose calls are all alike, but for their request ids.
func always(request proto.Message) Requests { return func(int) proto.Message { return request } }

// unprepared is for a case that needs nothing to be stored.
func unprepared(requests Requests) func(*Site) Requests {
	return func(*Site) Requests { return requests }
}

func answers(reasons ...pb.ErrorReason) []pb.ErrorReason { return reasons }

var claimLost = answers(pb.ErrorReason_ERROR_REASON_CLAIM_LOST)

// encode gives a request a new request id, as an SDK would, unless it has one or takes none.
func encode(request proto.Message) []byte {
	data, err := proto.Marshal(request)
	if err != nil {
		panic(err)
	}
	if _, ok := request.(*pb.ReleaseLockRequest); ok {
		return data // Its request id would be that of an acquire.
	}
	message := request.ProtoReflect()
	if field := message.Descriptor().Fields().ByName("request_id"); field != nil && !message.Has(field) {
		// Encoded messages merge when they are joined, so a request that callers share need not be changed.
		id := message.New()
		id.Set(field, protoreflect.ValueOfBytes([]byte(rand.Text())))
		data = append(data, encode(id.Interface())...)
	}
	return data
}

// until is the TTL that ends at a given moment, or else the shortest that is allowed. With it, records that are made one
// after another all expire together.
func until(moment time.Time) *durationpb.Duration {
	return durationpb.New(max(time.Until(moment), shortestTTL))
}

const shortestTTL = 100 * time.Millisecond
