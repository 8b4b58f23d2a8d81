//go:build isolation

package isolation

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/isolation/worst"
	"github.com/tenure-dev/tenure/tests/suite"
)

const (
	maxmemory = 32 * megabyte
	// Redis takes in a whole argument before a script can refuse it, and then sets aside a buffer for another. With the
	// largest values, on the three connections of a lane, that comes to this much.
	largestInTransit = 8 * megabyte
)

// filler tries to store more than its Redis has room for.
type filler struct {
	*instance
	site    *worst.Site
	refused atomic.Int64
}

func TestRedisStaysWithinItsLimit(t *testing.T) {
	results := newTable("redis", "Offered to a Redis limited to "+megabytes(maxmemory), "Stored", "Redis's peak memory", "Refused as full", "The core has room")
	for _, c := range []struct {
		name string
		fill func(*filler)
		// core says that the core itself fills Redis, and so has no claim to room.
		core bool
		// inTransit is what the peak may have beyond the limit and its tenth.
		inTransit int
	}{
		{name: "10,000 jobs of 16 KiB", fill: func(f *filler) { f.offer(10_000, largeJob) }},
		{name: "150,000 empty jobs", fill: func(f *filler) {
			f.offer(150_000, func(int) proto.Message { return &pb.ScheduleJobRequest{Name: "queue"} })
		}},
		{name: "10,000 events of 16 KiB", fill: func(f *filler) { f.offer(10_000, worst.Publish(16<<10)) }},
		{name: "Five groups fail 1,000 events of 16 KiB", fill: killEvents},
		{name: "Jobs, then 100,000 EndPresence calls that change nothing", fill: func(f *filler) {
			f.offer(10_000, largeJob)
			f.offer(100_000, func(i int) proto.Message { return &pb.EndPresenceRequest{Name: "group", Member: fmt.Sprint(i)} })
		}},
		{name: "200 open claims each complete with 1 MiB", fill: completeOperations, core: true, inTransit: largestInTransit},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newStage(t)
			require.NoError(t, s.redis.Client.ConfigSet(t.Context(), "maxmemory", fmt.Sprint(maxmemory)).Err())
			f := &filler{instance: s.startServer()}
			f.site = f.newSite()
			c.fill(f)

			info, room := s.info("memory"), "-"
			stored, peak := figure(info, "used_memory")-figure(info, "mem_clients_normal"), figure(info, "used_memory_peak")
			assert.Greater(t, stored, maxmemory/2, "what Redis stores")
			assert.LessOrEqual(t, stored, maxmemory*11/10, "what Redis stores")
			assert.LessOrEqual(t, peak, maxmemory*11/10+c.inTransit, "Redis's peak memory")
			if !c.core {
				if room = "No"; assert.NoError(t, f.useCore()) {
					room = "Yes"
				}
			}
			results.add(c.name, megabytes(stored), megabytes(peak), count(f.refused.Load()), room)
		})
	}
}

func largeJob(int) proto.Message {
	return &pb.ScheduleJobRequest{Name: "queue", Payload: make([]byte, 16<<10)}
}

// offer makes calls, 100 at a time. Each must succeed, or be refused because Redis is full.
func (f *filler) offer(calls int, requests worst.Requests) {
	const atOnce = 100
	for first := 0; first < calls; first += atOnce {
		batch := worst.BatchOf(min(atOnce, calls-first), func(i int) proto.Message { return requests(first + i) })
		require.NoError(f.t, worst.Batch(f.site.Enter(f.t.Context()), f.conns[0], batch, func(_ int, _ []byte, err error) {
			if suite.Reason(err) == pb.ErrorReason_ERROR_REASON_STORE_FULL {
				f.refused.Add(1)
			} else {
				require.NoError(f.t, err)
			}
		}))
	}
}

func killEvents(f *filler) {
	const groups, events = 5, 1000
	f.site.FillStream(groups, events, 16<<10)
	var held [groups][]worst.Held
	for group := range groups {
		held[group] = f.site.HoldEvents(worst.Group(group), events)
	}
	for group := range groups {
		f.offer(events, func(i int) proto.Message { return held[group][i].Fail(worst.Group(group), true) })
	}
}

// completeOperations requires every completion to be recorded, with its result or without.
func completeOperations(f *filler) {
	var calls errgroup.Group
	for _, request := range f.site.BeginOperations(200, nil) {
		calls.Go(func() error {
			for { // They do not all fit the server's memory at once, so they are repeated as an SDK would.
				_, err := pb.NewIdempotencyServiceClient(f.conns[0]).CompleteOperation(f.site.Enter(f.t.Context()), request)
				if suite.Reason(err) != pb.ErrorReason_ERROR_REASON_OVERLOADED {
					return err
				}
			}
		})
	}
	require.NoError(f.t, calls.Wait())
}

// useCore stores 100 new records of each of the core's kinds.
func (f *filler) useCore() error {
	calls, ctx := errgroup.WithContext(f.t.Context())
	for i := range 100 {
		name := fmt.Sprint(i)
		for _, request := range []proto.Message{
			&pb.AcquireLockRequest{Name: name}, &pb.BeginOperationRequest{Key: name},
			&pb.CreateSessionRequest{Subject: name}, &pb.IssueTokenRequest{Purpose: "login", Subject: name},
		} {
			calls.Go(func() error {
				return f.conns[0].Invoke(ctx, worst.PathOf(request), marshal(request), new(int), worst.Encoded)
			})
		}
	}
	return calls.Wait()
}
