//go:build isolation

package isolation

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/tenure-dev/tenure/internal/auth"
	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/isolation/worst"
	"github.com/tenure-dev/tenure/tests/suite"
)

const (
	keylessLimit = 256 * megabyte
	// defaultMaxMemory is the default of --max-memory.
	defaultMaxMemory = 1 << 30
)

// burden is one way to make a server hold memory. It starts its callers, and returns without waiting for them.
type burden struct {
	name  string
	start func(*callers)
}

var keylessBurdens = []burden{
	{"200 requests of 4 MB of empty names", func(c *callers) { c.send(200, pb.CounterService_GetCounters_FullMethodName, emptyFields) }},
	{"200 health checks of 4 MB", func(c *callers) {
		c.send(200, healthv1.Health_Check_FullMethodName, marshal(&healthv1.HealthCheckRequest{Service: strings.Repeat("x", 4*megabyte)}))
	}},
	{"20,000 idle batch streams", func(c *callers) { c.idle(20_000, pb.BatchService_Batch_FullMethodName) }},
	{"20,000 health checks that never send their request", func(c *callers) { c.idle(20_000, healthv1.Health_Check_FullMethodName) }},
	{"20,000 health watches", func(c *callers) { c.send(20_000, healthv1.Health_Watch_FullMethodName, nil) }},
	{"10,000 health watches with 60 KB of headers", func(c *callers) {
		c.ctx = metadata.AppendToOutgoingContext(c.ctx, "padding", strings.Repeat("x", 60_000))
		c.send(10_000, healthv1.Health_Watch_FullMethodName, nil)
	}},
	{"10,000 idle connections", func(c *callers) { c.connect(10_000) }},
}

var keyedBurdens = []burden{
	{"20 requests of 4 MB of empty names", func(c *callers) { c.send(20, pb.CounterService_GetCounters_FullMethodName, emptyFields) }},
	{"8 batch messages of 4 MB of empty calls", func(c *callers) { c.send(8, pb.BatchService_Batch_FullMethodName, emptyFields) }},
	{"20,000 idle batch streams", func(c *callers) { c.idle(20_000, pb.BatchService_Batch_FullMethodName) }},
	{"5 batches of 1,024 reads of 1 MiB, never read", func(c *callers) {
		c.site.Do(one(setLargeEntry))
		c.leaveUnread(5, pb.BatchService_Batch_FullMethodName, marshal(worst.BatchOf(1024, func(int) proto.Message { return getLargeEntry })))
	}},
	{"3,000 replies of 1 MiB, never read", func(c *callers) {
		c.site.Do(one(setLargeEntry))
		c.leaveUnread(3000, worst.PathOf(getLargeEntry), marshal(getLargeEntry))
	}},
	{"1,000 uploads of 1 MiB at once", func(c *callers) { c.send(1000, worst.PathOf(setLargeEntry), marshal(setLargeEntry)) }},
	{"50 watchers of a lock with 1,000 holders", func(c *callers) {
		c.send(50, pb.LockService_WatchLock_FullMethodName, marshal(&pb.WatchLockRequest{Name: c.site.ShareLock(1000)[0].Name}))
	}},
	{"500 such watchers that never read", func(c *callers) {
		c.leaveUnread(500, pb.LockService_WatchLock_FullMethodName, marshal(&pb.WatchLockRequest{Name: c.site.ShareLock(1000)[0].Name}))
	}},
}

var (
	// emptyFields is a message that repeats its first field, empty, as often as fits in 4 MB.
	emptyFields   = bytes.Repeat(protowire.AppendBytes(protowire.AppendTag(nil, 1, protowire.BytesType), nil), 2*megabyte)
	setLargeEntry = &pb.SetCacheEntryRequest{Name: "large", Content: &pb.CacheContent{Value: make([]byte, 1<<20)}}
	getLargeEntry = &pb.GetCacheEntryRequest{Name: "large"}
)

func marshal(message proto.Message) []byte {
	data, _ := proto.Marshal(message) // Its strings are UTF-8.
	return data
}

func TestServerMemoryIsBounded(t *testing.T) {
	for _, group := range []struct {
		name, heading string
		burdens       []burden
		keyed         bool
		limit         int
	}{
		{"keyless", "Callers without a key", keylessBurdens, false, keylessLimit},
		{"keyed", "Callers with a key", keyedBurdens, true, defaultMaxMemory},
	} {
		results := newTable(group.name, group.heading, "Server's peak memory", "Refused as overloaded", "Leases lost")
		for _, b := range group.burdens {
			t.Run(group.name+"/"+b.name, func(t *testing.T) {
				server, key := startKeyedServer(t)
				c := newCallers(server, key, group.keyed)
				holders := server.startBystanders(key)
				b.start(c)
				time.Sleep(3 * time.Second)
				f, peak := holders.leave(), server.peakMemory()
				c.stop()
				assert.Less(t, peak, group.limit, "the server's peak memory")
				if group.keyed {
					assert.NoError(t, c.failure, "a call that was neither served, nor refused as overloaded or invalid")
				}
				results.add(b.name, megabytes(peak), count(c.overloaded.Load()), f.lost)
			})
		}
	}
}

// startKeyedServer returns an operator's key, which may choose any namespace.
func startKeyedServer(t *testing.T) (_ *instance, key string) {
	file := filepath.Join(t.TempDir(), "keys")
	key, err := auth.AddKey(file, auth.KeySpec{Name: "test", Namespace: "default", Services: auth.ServiceNames(), Operator: true})
	require.NoError(t, err)
	return newStage(t).startServer("--keys-file", file), key
}

// callers are those of one burden. Each makes one call.
type callers struct {
	server *instance
	site   *worst.Site
	conns  []*grpc.ClientConn
	ctx    context.Context
	cancel context.CancelFunc
	// reading ends when the callers that left their replies unread may look at them.
	reading, running sync.WaitGroup

	overloaded atomic.Int64
	failed     sync.Once
	failure    error
}

func newCallers(server *instance, key string, keyed bool) *callers {
	t := server.t
	// A server may limit the streams of one connection, so there are enough for 100 streams each.
	c := &callers{server: server, conns: worst.Dial(t, server.Addr, 200), ctx: t.Context()}
	if keyed {
		c.ctx = metadata.AppendToOutgoingContext(c.ctx, "authorization", "Bearer "+key)
		c.site = worst.NewSite(c.ctx, t, server.conns[0])
		c.ctx = c.site.Enter(c.ctx)
	}
	c.ctx, c.cancel = context.WithCancel(c.ctx)
	c.reading.Add(1)
	return c
}

func (c *callers) stop() {
	c.reading.Done()
	time.Sleep(200 * time.Millisecond) // Those who have just begun to read find their refusals.
	c.cancel()
	c.running.Wait()
}

// start opens streams, and reads each to its end.
func (c *callers) start(streams int, open func(*grpc.ClientConn) (grpc.ClientStream, error)) {
	for n := range streams {
		c.running.Go(func() {
			stream, err := open(c.conns[n%len(c.conns)])
			for err == nil {
				err = stream.RecvMsg(new(int))
			}
			switch reason := suite.Reason(err); {
			case reason == pb.ErrorReason_ERROR_REASON_OVERLOADED:
				c.overloaded.Add(1)
			case reason != pb.ErrorReason_ERROR_REASON_INVALID_ARGUMENT && !errors.Is(err, io.EOF) && c.ctx.Err() == nil:
				c.failed.Do(func() { c.failure = err })
			}
		})
	}
}

func (c *callers) send(streams int, path string, request []byte) {
	c.start(streams, func(conn *grpc.ClientConn) (grpc.ClientStream, error) { return worst.Open(c.ctx, conn, path, request) })
}

func (c *callers) leaveUnread(streams int, path string, request []byte) {
	c.start(streams, func(conn *grpc.ClientConn) (grpc.ClientStream, error) {
		defer c.reading.Wait()
		return worst.Open(c.ctx, conn, path, request)
	})
}

// idle opens streams that send nothing.
func (c *callers) idle(streams int, path string) {
	c.start(streams, func(conn *grpc.ClientConn) (grpc.ClientStream, error) {
		return conn.NewStream(c.ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, path, worst.Encoded)
	})
}

// connect opens connections that finish the handshake of HTTP/2, and then say nothing.
func (c *callers) connect(connections int) {
	const greeting = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + "\x00\x00\x00\x04\x00\x00\x00\x00\x00" // and empty settings
	for range connections {
		conn, err := net.DialTimeout("tcp", c.server.Addr, 2*time.Second)
		if err, ok := errors.AsType[net.Error](err); ok && err.Timeout() {
			return // The server accepts no more.
		}
		require.NoError(c.server.t, err)
		context.AfterFunc(c.ctx, func() { _ = conn.Close() })
		_, _ = io.WriteString(conn, greeting)
	}
}
