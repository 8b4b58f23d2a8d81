package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/tenure-dev/tenure/client/internal/renewal"
	"github.com/tenure-dev/tenure/client/internal/retry"
	"github.com/tenure-dev/tenure/client/internal/transport"
	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

const (
	// eventHeartbeat is how often a server speaks to a consumer, events or not.
	eventHeartbeat = time.Second

	// The limits of EventService.
	maxEventsInFlight = 256
	maxEventBackoff   = 24 * time.Hour
)

// ConsumeEventsOptions adjusts [Client.ConsumeEvents].
type ConsumeEventsOptions struct {
	// Concurrency is how many events are claimed and handled at once, up to 256. The default is 1.
	Concurrency int
	// Backoff gives the delay after a failed attempt, which the group's ClaimTTL caps. The default is 1 s, doubled with
	// each attempt.
	Backoff func(event Event, err error) time.Duration
	// OnMissed is told how many events were trimmed before the group had handled them. It runs beside the handlers, and
	// several consumers may be told of one loss. Returning nil accepts the loss for the whole group; an error stops this
	// consumer. The default stops it with [ErrEventTrimmed].
	OnMissed func(ctx context.Context, missed int64) error
	// StopTimeout is how long running handlers may go on once the consumer's context has ended. The default is 20 s.
	StopTimeout time.Duration
	// OnError is told of failures that the consumer outlives: a broken stream, or an outcome that it could not record.
	// It may be called from several goroutines at once. It gets [ErrEventsLost] when Redis has forgotten the group. The
	// default logs that with [slog.Warn], and ignores the rest.
	OnError func(error)
}

// ConsumeEvents runs handle for events of a group that [Client.SetEventGroup] has made, each on a goroutine of its own.
// It extends each claim until handle returns, and ends handle's context if the claim is lost. An event can be handled
// more than once.
//
// If handle returns nil the event is acknowledged. After an error it is tried again, unless that was its last attempt
// or the error is [Final]; then it is a dead letter.
//
// When ctx ends no further handler starts. Running ones go on, and their contexts end after StopTimeout. ConsumeEvents
// returns once their outcomes have been sent, and gives back what it had not begun. Its error is that of ctx, that of
// OnMissed, or one that no retry would mend, such as [ErrEventGroupNotFound]. It goes on through any outage.
//
// If Redis loses the group, ConsumeEvents tells OnError, sets the group again with the settings that it last saw, and goes
// on from the stream's oldest event. A group that was deleted on purpose stays deleted.
func (c *Client) ConsumeEvents(ctx context.Context, stream, group string, options ConsumeEventsOptions, handle func(context.Context, Event) error) error {
	if options.Concurrency < 0 || options.Concurrency > maxEventsInFlight {
		return invalid("Concurrency", fmt.Sprintf("must be 1 to %d, not %d", maxEventsInFlight, options.Concurrency))
	}
	if options.StopTimeout < 0 {
		return invalid("StopTimeout", "cannot be negative")
	}
	if options.OnError == nil {
		options.OnError = func(err error) {
			if errors.Is(err, ErrEventsLost) {
				slog.Warn(err.Error())
			}
		}
	}
	e := &eventConsumer{
		ConsumeEventsOptions: options, client: c, stream: stream, group: group, requestID: newRequestID(), handle: handle,
		busy: make(chan struct{}, cmp.Or(options.Concurrency, 1)),
	}
	work, endWork := context.WithCancel(context.WithoutCancel(ctx))
	defer endWork()
	receiving, stop := context.WithCancelCause(ctx)
	defer context.AfterFunc(c.open, func() { stop(ErrClosed); endWork() })()
	e.work, e.stop = work, stop

	e.running.Go(func() { e.followSettings(receiving) })
	stop(e.receiveUntilStopped(receiving))
	defer time.AfterFunc(cmp.Or(options.StopTimeout, defaultWorkerStopTimeout), endWork).Stop()
	e.running.Wait()
	c.tidy(ctx, func(ctx context.Context) {
		// If this fails, the claims lapse.
		_, _ = call(ctx, c, c.events.LeaveEventGroup, &tenurev1.LeaveEventGroupRequest{Name: stream, Group: group, ConsumeRequestId: e.requestID})
	})
	return cmp.Or(ctx.Err(), context.Cause(receiving))
}

type eventConsumer struct {
	ConsumeEventsOptions
	client        *Client
	stream, group string
	requestID     []byte // names the consumer, on each of its streams
	handle        func(context.Context, Event) error

	work context.Context // of the handlers, which outlast the receiving
	stop context.CancelCauseFunc

	// busy has a token for each running handler. The server's bound is not enough: it frees the place of a lost claim
	// while the handler may still run.
	busy    chan struct{}
	held    sync.Map // the claim ids of the attempts that have not ended
	running sync.WaitGroup

	reporting atomic.Bool  // whether OnMissed is running
	accepted  atomic.Int64 // the missed_total that it last accepted

	known        atomic.Pointer[knownGroup] // nil until the group has been seen
	lossReported bool                       // whether OnError has been told since the last message; only the receiving goroutine uses it
}

func (e *eventConsumer) receiveUntilStopped(ctx context.Context) error {
	var backoff retry.Backoff
	for {
		heard, err := e.receive(ctx)
		if heard {
			e.lossReported = false
		}
		if e.groupWasLost(err) {
			if err = e.restoreGroup(ctx); err == nil {
				continue
			}
		}
		switch {
		case retry.ContextErr(ctx) != nil:
			return retry.ContextErr(ctx)
		case e.client.open.Err() != nil:
			return ErrClosed
		case !passing(err) && !errors.Is(err, ErrClaimLost):
			return err
		case heard:
			backoff = retry.Backoff{}
		}
		e.OnError(fmt.Errorf("receiving events: %w", err))
		select {
		case <-time.After(err.RetryAfter + backoff.Next()):
		case <-ctx.Done():
		}
	}
}

// receive follows one stream until it fails or falls silent. It never waits for a handler, or claims would run down
// unread.
func (e *eventConsumer) receive(ctx context.Context) (heard bool, failure *Error) {
	if e.known.Load() == nil {
		// Any other error is left for the stream to report.
		if err := e.readSettings(ctx); passing(err) {
			return false, fromStatus(err)
		}
	}
	// A new stream first repeats the claims that are held now, though some may have ended by the time that they arrive.
	repeats := map[string]bool{}
	for claimID := range e.held.Range {
		repeats[claimID.(string)] = true
	}
	request := &tenurev1.ConsumeEventsRequest{Name: e.stream, Group: e.group, MaxInFlight: int64(cap(e.busy)), RequestId: e.requestID}
	heard, err := transport.Follow(ctx, e.client.events.ConsumeEvents, request, eventHeartbeat, e.client.batcher.AttemptTimeout,
		func(reply *tenurev1.ConsumeEventsResponse) bool {
			e.noteMissed(ctx, reply.GetMissed(), reply.GetMissedTotal())
			e.start(ctx, reply, repeats)
			return true
		})
	return heard, fromStatus(err)
}

// noteMissed skips a notice while OnMissed runs, since every message repeats it.
func (e *eventConsumer) noteMissed(ctx context.Context, missed, total int64) {
	if e.reporting.Load() {
		return
	}
	// A message can be older than this consumer's own acknowledgement.
	if accepted := e.accepted.Load(); accepted <= total {
		missed = min(missed, total-accepted)
	} else {
		e.accepted.Store(0) // The group has been made again, and counts from zero.
	}
	if missed == 0 {
		return
	}
	if e.OnMissed == nil {
		e.stop(fmt.Errorf("%w: the group missed %d, and this consumer has no OnMissed", ErrEventTrimmed, missed))
		return
	}
	e.reporting.Store(true)
	e.running.Go(func() {
		defer e.reporting.Store(false)
		if err := e.OnMissed(e.work, missed); err != nil {
			e.stop(err)
			return
		}
		request := &tenurev1.AcknowledgeMissedEventsRequest{Name: e.stream, Group: e.group, MissedTotal: total}
		if _, err := call(context.WithoutCancel(ctx), e.client, e.client.events.AcknowledgeMissedEvents, request); err != nil {
			e.OnError(fmt.Errorf("acknowledging missed events: %w", err))
			return
		}
		e.accepted.Store(total)
	})
}

func (e *eventConsumer) start(ctx context.Context, reply *tenurev1.ConsumeEventsResponse, repeats map[string]bool) {
	arrived := time.Now()
	// By then the repeats are over, and a requeued event can bring an old claim id back.
	if len(reply.GetDeliveries()) == 0 {
		clear(repeats)
	}
	for _, delivery := range reply.GetDeliveries() {
		if repeats[delivery.GetClaimId()] {
			continue
		}
		e.held.Store(delivery.GetClaimId(), true)
		e.running.Go(func() {
			defer e.held.Delete(delivery.GetClaimId())
			if err := e.run(ctx, delivery, arrived, reply.GetClaimTtl().AsDuration()); err != nil {
				e.OnError(fmt.Errorf("event %s: %w", delivery.GetEvent().GetEventId(), err))
			}
		})
	}
}

// run makes one attempt, and returns an error if its outcome was not recorded. The claim is extended until it has been.
// A stream does not say when a claim began, so its first TTL is counted from its arrival.
func (e *eventConsumer) run(ctx context.Context, delivery *tenurev1.EventDelivery, arrived time.Time, ttl time.Duration) error {
	c, claimID := e.client, delivery.GetClaimId()
	k, err := c.keepers.Keep(e.work, e.work, renewal.Grant{
		TTL: ttl, SentAt: arrived, Left: ttl, ErrLost: ErrClaimLost,
		Renew: func(ctx context.Context) (time.Duration, error) {
			reply, err := c.events.ExtendEventClaim(ctx, &tenurev1.ExtendEventClaimRequest{Name: e.stream, Group: e.group, ClaimId: claimID})
			return reply.GetTtl().AsDuration(), err
		},
	})
	if err != nil {
		return err
	}
	defer func() { _ = k.Stop() }() // The server's answer says whether the claim held.

	event := eventOf(delivery.GetEvent(), delivery.GetAttempt())
	began, failure := e.handleInTurn(ctx, k.Context(), event)
	switch settle := context.WithoutCancel(ctx); {
	case !began:
		return k.Stop()
	case failure == nil:
		_, err = call(settle, c, c.events.AcknowledgeEvent, &tenurev1.AcknowledgeEventRequest{Name: e.stream, Group: e.group, ClaimId: claimID})
	default:
		_, err = call(settle, c, c.events.FailEvent, &tenurev1.FailEventRequest{
			Name: e.stream, Group: e.group, ClaimId: claimID, RequestId: newRequestID(),
			Reason: jobReason(failure), Backoff: e.backoff(event, failure), Dead: errors.Is(failure, ErrFinal),
		})
	}
	return err
}

// handleInTurn does not begin once the consumer has stopped, or the claim is lost.
func (e *eventConsumer) handleInTurn(receiving, claim context.Context, event Event) (began bool, failure error) {
	select {
	case e.busy <- struct{}{}:
		defer func() { <-e.busy }()
	case <-receiving.Done():
	case <-claim.Done():
	}
	if receiving.Err() != nil || claim.Err() != nil {
		return false, nil
	}
	return true, e.handle(claim, event)
}

// backoff is zero for an event that a stop cut short, so that another consumer takes it at once.
func (e *eventConsumer) backoff(event Event, failure error) *durationpb.Duration {
	switch {
	case e.work.Err() != nil:
		return durationpb.New(0)
	case e.Backoff == nil:
		return nil
	}
	return durationpb.New(min(max(e.Backoff(event, failure), 0), maxEventBackoff))
}
