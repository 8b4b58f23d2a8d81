package events

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/internal/validate"
)

const (
	readsAtOnce = 8
	// searchEvery spaces a busy consumer's searches for lapsed claims, each of which walks the group's pending list.
	searchEvery = 50 * time.Millisecond
	// tombstoneTTL outlasts a read that was on its way to Redis when its consumer left.
	tombstoneTTL = time.Minute
)

var inFlightLimits = validate.Counts{Min: 1, Max: 256, Default: 1}

var (
	errStalled    = fmt.Errorf("%w: this consumer let one lapse", ErrClaimLost)
	errLeft       = fmt.Errorf("%w: this consumer has left the group", ErrClaimLost)
	errClaimEnded = fmt.Errorf("%w: the event was acknowledged, failed, taken over or dead-lettered since", ErrClaimLost)
)

// Delivery is an event under a claim.
type Delivery struct {
	Event
	ClaimID string
	Attempt int
}

// Batch is one message to a consumer.
type Batch struct {
	Deliveries []Delivery
	ClaimTTL   time.Duration
	// MissedTotal counts the events that the group has lost to trimming, and Missed those that nobody has acknowledged.
	Missed, MissedTotal int64
}

// Consume sends events until it fails, and never has more than maxInFlight claimed. A consumer that comes back with its
// request id is first sent what it still holds. Batches, perhaps empty, come at once and then about every second.
func (m *Manager) Consume(ctx context.Context, g Group, maxInFlight int, requestID []byte, send func(Batch) error) error {
	id, idErr := store.ParseRequestID(requestID)
	maxInFlight, limitErr := inFlightLimits.Check("max_in_flight", maxInFlight)
	if err := cmp.Or(g.check(), limitErr, idErr); err != nil {
		return err
	}
	secret := secretOf(id)
	consumer, stream := g.consumer(secret), streamCall(nil, g.Namespace, g.Stream)
	// A consumer with room is woken by a publish. One that is full is woken only when one of its claims ends.
	published, freed := stream.Keys[0], consumer
	wait := store.Wait{Partition: stream.Partition, Topics: []string{published, freed}, Timeout: store.Forever}

	var (
		held               string // the claims that the consumer has been sent, as consume.lua lists them
		sentAt, searchedAt time.Time
	)
	return m.store.Await(ctx, wait, func(bool) (store.Next, error) {
		search := time.Since(searchedAt) >= searchEvery
		reply, err := m.read(ctx, g.consumerCall(consumeScript, consumer, maxInFlight, held, search))
		if errors.Is(err, ErrGroupNotFound) {
			return store.Done, m.explainMissing(ctx, g)
		} else if err != nil {
			return store.Done, err
		}
		if held = reply.Text(0); reply.Int(1) == 1 {
			searchedAt = time.Now()
		}
		if batch := batchIn(reply, secret); len(batch.Deliveries) > 0 || time.Since(sentAt) > store.Recheck/2 {
			if err := send(batch); err != nil {
				return store.Done, err
			}
			sentAt = time.Now()
		}
		// Nothing wakes a consumer when a claim lapses or a backoff ends, so it searches for those by itself.
		switch {
		case reply.Status == "more":
			return store.Retry(0), nil
		case reply.Status == "full":
			return store.Retry(store.Recheck).On(freed), nil
		case !search:
			return store.Retry(searchEvery), nil
		}
		return store.Retry(store.Recheck), nil
	})
}

func (g Group) consumerCall(script *store.Script, consumer string, args ...any) store.Call {
	call := g.call(script, append([]any{consumer}, args...)...)
	call.Keys = append(call.Keys, g.Namespace.Locate(g.Stream).Key(tombstoneKind, consumer))
	return call
}

func (m *Manager) read(ctx context.Context, call store.Call) (store.Reply, error) {
	slots := m.readSlots[call.Partition]
	select {
	case slots <- struct{}{}:
		defer func() { <-slots }()
		return m.run(ctx, call)
	case <-ctx.Done():
		return store.Reply{}, ctx.Err()
	}
}

// batchIn reads what consume.lua returns.
func batchIn(reply store.Reply, secret string) Batch {
	batch := Batch{ClaimTTL: reply.Duration(2), MissedTotal: reply.Int(3), Missed: reply.Int(3) - reply.Int(4)}
	for i := 5; i < reply.Len(); i += 3 {
		c := claim{eventID: reply.Text(i), attempt: int(reply.Int(i + 1)), secret: secret}
		batch.Deliveries = append(batch.Deliveries, Delivery{newEvent(c.eventID, reply.Text(i+2)), c.id(), c.attempt})
	}
	return batch
}

// Leave ends a consumer, gives back all that it holds, and does not count those attempts.
func (m *Manager) Leave(ctx context.Context, g Group, requestID []byte) error {
	id, err := store.ParseRequestIDIn("consume_request_id", requestID)
	if len(requestID) == 0 {
		err = validate.Invalid("consume_request_id", "is required: the request_id of ConsumeEvents")
	}
	if err := cmp.Or(g.check(), err); err != nil {
		return err
	}
	leave := g.consumerCall(leaveScript, g.consumer(secretOf(id)), inFlightLimits.Max, tombstoneTTL.Milliseconds())
	leave.Essential = true
	_, err = m.run(ctx, leave)
	return err
}
