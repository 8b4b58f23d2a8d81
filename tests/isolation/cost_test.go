//go:build isolation

package isolation

import (
	"context"
	"fmt"
	"math"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/isolation/worst"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

func TestRedisCostFollowsWorkDone(t *testing.T) {
	results := newTable("costs", "What", "Redis's cost", "Target")
	for _, c := range []struct {
		name    string
		measure func(*stage, *instance) (cost, target string)
	}{
		{"A renewal, with one holder and with 1,000", renewals},
		{"One change among 1,000 flags, with 2,000 watchers", flagChange},
		{"One job for 100 idle workers", oneJob},
		{"One publish, and its delivery to 100 groups", onePublish},
		{"20 publishes a second to 100 consumers, with 10,000 events in backoff", publishesInBackoff},
		{"50 watchers of an unchanging lock with 1,000 holders", lockWatchers},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newStage(t)
			cost, target := c.measure(s, s.startServer())
			results.add(c.name, cost, target)
		})
	}
}

// cost is what Redis did for one change.
type cost struct {
	scripts int
	time    time.Duration
}

func (c cost) String() string { return fmt.Sprintf("%d scripts, %s", c.scripts, millis(c.time)) }

// leastCost makes a change several times, and returns the least of each figure. Idle callers look by themselves once a
// second, and that is no cost of the change.
func (s *stage) leastCost(site *worst.Site, change func(round int)) cost {
	least := cost{math.MaxInt, math.MaxInt64}
	for round := range 5 {
		time.Sleep(170 * time.Millisecond) // Those whom the last round woke go back to waiting.
		var c cost
		for _, script := range scriptsDuring(s.t, s.redis, site.Namespace, 0, func() {
			change(round)
			time.Sleep(30 * time.Millisecond) // Those who were woken in vain find that out.
		}) {
			c.scripts, c.time = c.scripts+1, c.time+script.took
		}
		least = cost{min(least.scripts, c.scripts), min(least.time, c.time)}
	}
	return least
}

// busyDuring is the share of Redis's time that scripts take while work goes on.
func (s *stage) busyDuring(work func()) float64 {
	before, began := s.scriptTime(), time.Now()
	work()
	return float64(s.scriptTime()-before) / float64(time.Since(began))
}

func one(request proto.Message) (int, worst.Requests) {
	return 1, func(int) proto.Message { return request }
}

func awaitCount(t *testing.T, what string, counter *atomic.Int64, want int) {
	rig.Eventually(t, what, func() bool { return counter.Load() >= int64(want) })
}

func renewals(s *stage, server *instance) (string, string) {
	timeWith := func(holders int) time.Duration {
		const calls = 1000
		site, least := server.newSite(), time.Duration(math.MaxInt64)
		leases := site.ShareLock(holders)
		for range 5 {
			before := s.scriptTime()
			site.Do(calls, func(i int) proto.Message { return worst.Renew(leases[i%holders]) })
			least = min(least, (s.scriptTime()-before)/calls)
		}
		return least
	}
	alone, shared := timeWith(1), timeWith(1000)
	ratio := float64(shared) / float64(alone)
	assert.Less(s.t, ratio, 3.0)
	return fmt.Sprintf("%d µs and %d µs: %.1f times", alone.Microseconds(), shared.Microseconds(), ratio), "Under 3 times"
}

func flagChange(s *stage, server *instance) (string, string) {
	const watchers = 2000
	site := server.newSite()
	site.Do(1000, func(i int) proto.Message { return &pb.SetFlagRequest{Name: fmt.Sprint("flag-", i)} })
	var snapshots atomic.Int64
	server.watch(site, watchers, &pb.WatchFlagsRequest{}, &snapshots)
	awaitCount(s.t, "every watcher to have the flags", &snapshots, watchers)

	c := s.leastCost(site, func(round int) {
		site.Do(one(&pb.SetFlagRequest{Name: "flag-0", BasisPoints: int32(1 + round)}))
		awaitCount(s.t, "every watcher to have the change", &snapshots, (2+round)*watchers)
	})
	assert.LessOrEqual(s.t, c.scripts, 20)
	return c.String(), "At most 20 scripts"
}

// watch keeps streams open until the test ends, and counts those of their messages that are more than a sign of life.
func (i *instance) watch(site *worst.Site, watchers int, request proto.Message, states *atomic.Int64) {
	encoded, err := proto.Marshal(request)
	require.NoError(i.t, err)
	for n := range watchers {
		stream, err := worst.Open(site.Enter(i.t.Context()), i.conns[n%len(i.conns)], worst.PathOf(request), encoded)
		require.NoError(i.t, err)
		go func() {
			for size := 0; stream.RecvMsg(&size) == nil; {
				if size > 100 {
					states.Add(1)
				}
			}
		}()
	}
}

func lockWatchers(s *stage, server *instance) (string, string) {
	site := server.newSite()
	var states atomic.Int64
	server.watch(site, 50, &pb.WatchLockRequest{Name: site.ShareLock(1000)[0].Name}, &states)
	awaitCount(s.t, "every watcher to have the state", &states, 50)
	busy := s.busyDuring(func() { time.Sleep(2 * time.Second) })
	assert.Less(s.t, busy, 0.05)
	return percent(busy) + " of its time", "Under 5%"
}

func oneJob(s *stage, server *instance) (string, string) {
	site := server.newSite()
	var claimed atomic.Int64
	// Each worker stops after one job. The first round may meet some still arriving, and a hundred are left for the last.
	for n := range 104 {
		go func() {
			reply, _ := pb.NewJobServiceClient(server.conns[n%len(server.conns)]).ClaimJobs(site.Enter(s.t.Context()),
				&pb.ClaimJobsRequest{Name: "queue", ClaimTtl: hour, Wait: hour})
			claimed.Add(int64(len(reply.GetJobs())))
		}()
	}
	c := s.leastCost(site, func(round int) {
		site.Do(one(&pb.ScheduleJobRequest{Name: "queue"}))
		awaitCount(s.t, "a worker to claim the job", &claimed, 1+round)
	})
	assert.LessOrEqual(s.t, c.scripts, 10)
	return c.String(), "At most 10 scripts"
}

var hour = durationpb.New(time.Hour)

// consume counts what one consumer is given until the test ends. It returns once the consumer has heard from the server.
func (i *instance) consume(site *worst.Site, group int, delivered *atomic.Int64, then func(context.Context, *pb.EventDelivery)) {
	ctx := site.Enter(i.t.Context())
	stream, err := pb.NewEventServiceClient(i.conns[group%len(i.conns)]).ConsumeEvents(ctx,
		&pb.ConsumeEventsRequest{Name: worst.Stream, Group: worst.Group(group), MaxInFlight: 16, RequestId: suite.RequestID()})
	require.NoError(i.t, err)
	message, err := stream.Recv()
	require.NoError(i.t, err)
	go func() {
		for ; err == nil; message, err = stream.Recv() {
			for _, delivery := range message.Deliveries {
				then(ctx, delivery)
				delivered.Add(1)
			}
		}
	}()
}

func onePublish(s *stage, server *instance) (string, string) {
	const groups = 100
	site := server.newSite()
	site.FillStream(groups, 0, 0)
	var delivered atomic.Int64
	for group := range groups {
		server.consume(site, group, &delivered, func(context.Context, *pb.EventDelivery) {})
	}
	c := s.leastCost(site, func(round int) {
		site.Do(1, worst.Publish(100))
		awaitCount(s.t, "every group to have the event", &delivered, (1+round)*groups)
	})
	assert.Less(s.t, c.time, 50*time.Millisecond)
	return c.String(), "Under 50 ms"
}

func publishesInBackoff(s *stage, server *instance) (string, string) {
	// The group needs a little room below its limit of 10,000 pending events, or it would be given no new ones.
	const inBackoff, publishes = 9900, 40
	site := server.newSite()
	site.FillStream(1, inBackoff, 100)
	site.FailEvents(worst.Group(0), inBackoff, false)
	var delivered atomic.Int64
	for range 100 {
		server.consume(site, 0, &delivered, func(ctx context.Context, d *pb.EventDelivery) {
			_, _ = pb.NewEventServiceClient(server.conns[0]).AcknowledgeEvent(ctx,
				&pb.AcknowledgeEventRequest{Name: worst.Stream, Group: worst.Group(0), ClaimId: d.ClaimId})
		})
	}
	busy := s.busyDuring(func() {
		ticks := time.Tick(time.Second / 20)
		for range publishes {
			<-ticks
			site.Do(1, worst.Publish(100))
		}
		awaitCount(s.t, "every event to be handled", &delivered, publishes)
	})
	assert.Less(s.t, busy, 0.1)
	return percent(busy) + " of its time", "Under 10%"
}
