package faults

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tenure-dev/tenure/client"
	"github.com/tenure-dev/tenure/tests/faults/jobledger"
	"github.com/tenure-dev/tenure/tests/rig"
)

func TestNoEventVanishesAsConsumersAndServersAreKilled(t *testing.T) {
	t.Parallel()
	p, rounds, size := readPlan(t), 3, 300
	if p.calls > 0 {
		rounds, size = 50, 2000
	}
	r := startEventRun(t, p.seed)
	for range rounds {
		stuck, publishing := r.publish(size)
		r.strike(stuck)
		require.NoError(t, publishing.Wait())
	}
	tally, violations := r.finish()
	t.Logf("seed %d: %d events, %d consumers and %d servers killed: %+v", p.seed, rounds*size, rounds, rounds, tally)
	require.Empty(t, violations[:min(len(violations), mostSaved)], "of %d violations", len(violations))
	assert.Equal(t, rounds*size, tally.Acknowledged+tally.Unconfirmed+tally.Dead)
	assert.GreaterOrEqual(t, tally.Interrupted, rounds, "each kill of a consumer cuts an attempt short")
	assert.Positive(t, tally.Dead)
	assert.Greater(t, tally.Acknowledged, rounds*size/2)
}

func TestEventCheckerCatchesAnEventThatVanishes(t *testing.T) {
	t.Parallel()
	r := startEventRun(t, 1)
	id := jobledger.Stuck.ID(0)
	r.ledger.MaxAttempts[id] = eventAttempts
	// The claim must not lapse meanwhile, or the other consumer would finish the event.
	_, err := r.sdk.SetEventGroup(t.Context(), eventStream, eventGroup, client.EventGroupOptions{ClaimTTL: time.Hour})
	require.NoError(t, err)
	eventID, err := r.sdk.PublishEvent(t.Context(), eventStream, []byte(id), client.PublishEventOptions{})
	require.NoError(t, err)
	r.replace(r.awaitHolder(id))

	// This is what a script would do that dropped a dead consumer's claim.
	key := r.redis.Client.Keys(t.Context(), "*:event-stream:*").Val()[0]
	require.EqualValues(t, 1, r.redis.Client.XAck(t.Context(), key, eventGroup, eventID).Val())
	_, violations := r.finish()
	assert.Equal(t, []string{id + ": vanished"}, violations)
}

const eventStream, eventGroup, eventAttempts = "orders", "mailer", 5

// eventRun is a crew on one stream and group. Events make the promises of jobs, so the same ledger checks them.
type eventRun struct{ *crew }

func startEventRun(t *testing.T, seed uint64) *eventRun {
	r := &eventRun{startCrew(t, seed)}
	_, err := r.sdk.SetEventGroup(t.Context(), eventStream, eventGroup, client.EventGroupOptions{ClaimTTL: 2 * time.Second, MaxAttempts: eventAttempts})
	require.NoError(t, err)
	r.startWorkers("./tests/faults/eventconsumer", "-stream", eventStream, "-group", eventGroup)
	return r
}

// publish puts the stuck event early, so that the kills strike while the others are being published and handled.
func (r *eventRun) publish(size int) (stuck string, publishing *errgroup.Group) {
	const callers = 32
	ids, stuckAt := make(chan string, size), size/8+r.rand.IntN(size/4)
	for i := range size {
		kind := jobledger.Plain
		switch {
		case i == stuckAt:
			kind = jobledger.Stuck
		case i%50 == 0:
			kind = jobledger.Poison
		case i%10 == 0:
			kind = jobledger.Flaky
		}
		id := kind.ID(len(r.ledger.MaxAttempts))
		if r.ledger.MaxAttempts[id] = eventAttempts; i == stuckAt {
			stuck = id
		}
		ids <- id
	}
	close(ids)
	publishing = new(errgroup.Group)
	for range callers {
		publishing.Go(func() error {
			for id := range ids {
				if _, err := r.sdk.PublishEvent(r.t.Context(), eventStream, []byte(id), client.PublishEventOptions{MaxLength: 1_000_000}); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return stuck, publishing
}

// finish waits until only dead letters are left, stops the consumers, and checks the ledger.
func (r *eventRun) finish() (jobledger.Tally, []string) {
	var stream client.EventStream
	rig.Eventually(r.t, "the group to catch up", func() bool {
		var err error
		stream, err = r.sdk.GetEventStream(r.t.Context(), eventStream)
		return err == nil && stream.Groups[0].Lag+stream.Groups[0].Pending == 0
	})
	assert.EqualValues(r.t, len(r.ledger.MaxAttempts), stream.Length, "each publish appends once, however often it is retried")
	assert.Zero(r.t, stream.Groups[0].Missed)
	r.stopWorkers()
	for letter, err := range r.sdk.ListDeadEvents(r.t.Context(), eventStream, eventGroup) {
		require.NoError(r.t, err)
		r.ledger.Dead = append(r.ledger.Dead, client.DeadJob{ID: string(letter.Payload), Payload: letter.Payload, Attempts: letter.Attempt})
	}
	assert.Len(r.t, r.ledger.Dead, int(stream.Groups[0].Dead))
	return r.ledger.Check()
}
