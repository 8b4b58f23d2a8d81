package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/tenure-dev/tenure/client/internal/renewal"
	"github.com/tenure-dev/tenure/client/internal/retry"
	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

const (
	defaultWorkerStopTimeout = 20 * time.Second
	// jobWait is how long one claim waits for a job. A stop lets that claim end by itself, because one that is cut off
	// may have won jobs, which would each lose an attempt.
	jobWait = time.Second
	// lastClaimLimit is when a stop cuts off a claim all the same, as in an outage.
	lastClaimLimit = 2 * jobWait

	// The limits of JobService.
	maxJobsPerClaim = 100
	maxJobReason    = 512
	maxJobBackoff   = 365 * 24 * time.Hour
)

// Job is one attempt at a job.
type Job struct {
	ID      string
	Payload []byte
	// Attempt counts from 1. The job is a dead letter if attempt MaxAttempts fails.
	Attempt, MaxAttempts int
}

// WorkerOptions adjusts RunWorker.
type WorkerOptions struct {
	// Concurrency is how many jobs run at once. The worker claims no more than it can start. The default is 1.
	Concurrency int
	// ClaimTTL is how long a job waits if this process dies. It does not limit the work. The default is 30 s.
	ClaimTTL time.Duration
	// Backoff gives the delay after a failed attempt. The default is 1 s, doubled with each attempt up to 1 h.
	Backoff func(job Job, err error) time.Duration
	// StopTimeout is how long running jobs may go on once the worker's context has ended. The default is 20 s.
	StopTimeout time.Duration
	// OnError is told of failures that the worker outlives: a claim in an outage, or an outcome that it could not
	// record. It may be called from several goroutines at once.
	OnError func(error)
}

// RunWorker claims a queue's jobs as they come due, and runs handle for each on a goroutine of its own. It renews each
// claim until handle returns, and ends handle's context if the claim is lost. A job can run more than once.
//
// If handle returns nil the job is acknowledged. After an error it is tried again, unless that was its last attempt or
// the error is [Final]; then it is a dead letter.
//
// When ctx ends the worker stops claiming, within two seconds. Running jobs go on, and their contexts end after
// StopTimeout. RunWorker returns once every handle has returned and its outcome has been sent. Its error is that of ctx,
// or of a claim that cannot succeed, such as [ErrPermissionDenied]. It goes on through any outage.
func (c *Client) RunWorker(ctx context.Context, queue string, options WorkerOptions, handle func(context.Context, Job) error) error {
	if options.Concurrency < 0 || options.StopTimeout < 0 {
		return invalid("WorkerOptions", "cannot have a negative Concurrency or StopTimeout")
	}
	if options.OnError == nil {
		options.OnError = func(error) {}
	}
	ctx, stop := context.WithCancel(ctx)
	claims, endClaims := outlasting(ctx, lastClaimLimit)
	defer endClaims()
	work, endWork := outlasting(ctx, cmp.Or(options.StopTimeout, defaultWorkerStopTimeout))
	defer endWork()
	w := &jobWorker{
		WorkerOptions: options, client: c, queue: queue, handle: handle,
		busy: make(chan struct{}, cmp.Or(options.Concurrency, 1)),
	}
	err := w.claimUntilStopped(ctx, claims, work)
	stop()
	w.running.Wait()
	return err
}

// outlasting makes a context that ends a while after its parent.
func outlasting(parent context.Context, by time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	context.AfterFunc(parent, func() {
		select {
		case <-time.After(by):
			cancel()
		case <-ctx.Done():
		}
	})
	return ctx, cancel
}

type jobWorker struct {
	WorkerOptions
	client *Client
	queue  string
	handle func(context.Context, Job) error

	busy    chan struct{} // a token for each job that is running; only claimUntilStopped adds any
	running sync.WaitGroup
}

// claimUntilStopped claims until ctx ends. The calls run under claims and the jobs under work, which outlast it.
func (w *jobWorker) claimUntilStopped(ctx, claims, work context.Context) error {
	for {
		select {
		case w.busy <- struct{}{}:
			<-w.busy // There is room for one at least.
		case <-ctx.Done():
		}
		if err := retry.ContextErr(ctx); err != nil {
			return err
		}
		switch err := w.claim(claims, work, min(cap(w.busy)-len(w.busy), maxJobsPerClaim)); {
		case err == nil || ctx.Err() != nil:
		case !passing(err):
			return err
		default:
			w.OnError(fmt.Errorf("claiming jobs: %w", err))
			if err := w.client.rest(ctx, err); err != nil {
				return err
			}
		}
	}
}

// claim starts up to n jobs.
func (w *jobWorker) claim(ctx, work context.Context, n int) error {
	requestID := newRequestID()
	reply, sentAt, err := callWaiting(ctx, w.client, jobWait, func(ctx context.Context, waitLeft time.Duration) (*tenurev1.ClaimJobsResponse, error) {
		return w.client.jobs.ClaimJobs(ctx, &tenurev1.ClaimJobsRequest{
			Name: w.queue, MaxJobs: int32(n), ClaimTtl: optional(w.ClaimTTL), Wait: optional(waitLeft), RequestId: requestID,
		})
	})
	for _, job := range reply.GetJobs() {
		w.busy <- struct{}{}
		w.running.Go(func() {
			defer func() { <-w.busy }()
			if err := w.run(work, job, sentAt, reply.GetWaited().AsDuration()); err != nil {
				w.OnError(fmt.Errorf("job %q: %w", job.GetJobId(), err))
			}
		})
	}
	return err
}

// run makes one attempt, and returns an error if its outcome was not recorded. The claim is renewed until it has been.
func (w *jobWorker) run(ctx context.Context, claimed *tenurev1.ClaimedJob, sentAt time.Time, waited time.Duration) error {
	c, id, claimID := w.client, claimed.GetJobId(), claimed.GetClaimId()
	k, err := c.keepers.Keep(ctx, ctx, renewal.Grant{
		TTL: w.ClaimTTL, SentAt: sentAt, Waited: waited, Left: claimed.GetTtl().AsDuration(), ErrLost: ErrClaimLost,
		Renew: func(ctx context.Context) (time.Duration, error) {
			reply, err := c.jobs.ExtendJobClaim(ctx, &tenurev1.ExtendJobClaimRequest{Name: w.queue, JobId: id, ClaimId: claimID, ClaimTtl: optional(w.ClaimTTL)})
			return reply.GetTtl().AsDuration(), err
		},
	})
	if err != nil {
		return err
	}
	defer func() { _ = k.Stop() }() // The server's answer says whether the claim held.

	job := Job{ID: id, Payload: claimed.GetPayload(), Attempt: int(claimed.GetAttempt()), MaxAttempts: int(claimed.GetMaxAttempts())}
	if failure := w.handle(k.Context(), job); failure != nil {
		_, err = call(context.WithoutCancel(ctx), c, c.jobs.FailJob, &tenurev1.FailJobRequest{
			Name: w.queue, JobId: id, ClaimId: claimID,
			Reason: jobReason(failure), Backoff: w.backoff(ctx, job, failure), Dead: errors.Is(failure, ErrFinal),
		})
		return err
	}
	_, err = call(context.WithoutCancel(ctx), c, c.jobs.AcknowledgeJob, &tenurev1.AcknowledgeJobRequest{Name: w.queue, JobId: id, ClaimId: claimID})
	return err
}

// backoff is zero for a job that a stop cut short, so that another worker takes it at once.
func (w *jobWorker) backoff(work context.Context, job Job, failure error) *durationpb.Duration {
	switch {
	case work.Err() != nil:
		return durationpb.New(0)
	case w.Backoff == nil:
		return nil
	}
	return durationpb.New(min(max(w.Backoff(job, failure), 0), maxJobBackoff))
}

// jobReason is as much of an error's text as a server accepts.
func jobReason(err error) string {
	text := strings.ToValidUTF8(err.Error(), "?")
	return strings.ToValidUTF8(text[:min(len(text), maxJobReason)], "")
}
