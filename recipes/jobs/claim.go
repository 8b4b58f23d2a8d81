package jobs

import (
	"cmp"
	"context"
	"time"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/internal/validate"
)

var batchSizes = validate.Counts{Min: 1, Max: 100, Default: 1}

// ClaimRequest asks for jobs that are due.
type ClaimRequest struct {
	Queue          string
	MaxJobs        int
	ClaimTTL, Wait *time.Duration
	RequestID      []byte
}

// Job is one that the caller holds.
type Job struct {
	ID, ClaimID          string
	Payload              []byte
	Attempt, MaxAttempts int
	TTL                  time.Duration // what is left of the claim
}

// Claim returns no jobs if none came due within the wait. The claims were granted at least waited after the call began,
// so a caller can safely count their TTLs from then.
func (m *Manager) Claim(ctx context.Context, ns store.Namespace, r ClaimRequest) (jobs []Job, waited time.Duration, err error) {
	request, requestErr := store.ParseRequestID(r.RequestID)
	maxJobs, maxJobsErr := batchSizes.Check("max_jobs", r.MaxJobs)
	ttl, ttlErr := validate.LeaseTTL.Check("claim_ttl", r.ClaimTTL)
	wait, waitErr := validate.Wait.Check("wait", r.Wait)
	if err := cmp.Or(validate.Name("name", r.Queue), maxJobsErr, ttlErr, waitErr, requestErr); err != nil {
		return nil, 0, err
	}
	start := time.Now()
	claim := call(claimScript, ns, r.Queue, store.ID("job claim", string(request)), maxJobs, ttl.Milliseconds(), store.MaxPageBytes, wait > 0)
	// A retry asks for what is left of the wait, so that is no part of the receipt.
	claim.Receipt = request.Receipt(ns.Locate(r.Queue), "claim-jobs", maxJobs, ttl)
	reply, err := m.await(ctx, claim, wait)
	if err == nil && reply.Status == "repeat" {
		reply, err = m.resume(ctx, ns, r.Queue, reply.Texts(0))
	}
	if err != nil {
		return nil, 0, err
	}
	return jobsIn(reply), max(reply.SentAt.Sub(start), 0), nil
}

// await repeats a claim until it finds a job, or the wait is over.
func (m *Manager) await(ctx context.Context, claim store.Call, timeout time.Duration) (reply store.Reply, err error) {
	wait := store.Wait{Partition: claim.Partition, Topics: claim.Keys[:1], Timeout: timeout}
	err = m.store.Await(ctx, wait, func(final bool) (next store.Next, err error) {
		if reply, err = m.store.Run(ctx, claim); reply.Status != "none" || final {
			return store.Done, err
		}
		return store.Retry(reply.Duration(0)), nil // until a job comes due or a claim lapses
	})
	return reply, err
}

// resume reads the jobs that a claim's receipt names.
func (m *Manager) resume(ctx context.Context, ns store.Namespace, queue string, receipt []string) (store.Reply, error) {
	resume := call(resumeScript, ns, queue)
	for _, field := range receipt {
		resume.Args = append(resume.Args, field)
	}
	resume.Essential = true
	return m.store.Run(ctx, resume)
}

// jobsIn reads what deliver in queue.lua writes.
func jobsIn(reply store.Reply) (jobs []Job) {
	for i := 0; reply.Status == "ok" && i < reply.Len(); i += 6 {
		jobs = append(jobs, Job{
			ID: reply.Text(i), Payload: []byte(reply.Text(i + 1)), Attempt: int(reply.Int(i + 2)), MaxAttempts: int(reply.Int(i + 3)),
			ClaimID: reply.Text(i + 4), TTL: reply.Duration(i + 5),
		})
	}
	return jobs
}
