package jobs

import (
	"cmp"
	"context"
	"time"

	"github.com/tenure-dev/tenure/internal/store"
)

var batchSizes = store.Counts{Min: 1, Max: 100, Default: 1}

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

// Claim returns no jobs if none came due within the wait. Their TTLs count from no sooner than waited after its start.
func (m *Manager) Claim(ctx context.Context, ns store.Namespace, r ClaimRequest) (jobs []Job, waited time.Duration, err error) {
	request, requestErr := store.ParseRequestID(r.RequestID)
	most, mostErr := batchSizes.Check("max_jobs", r.MaxJobs)
	ttl, ttlErr := store.LeaseTTL.Check("claim_ttl", r.ClaimTTL)
	wait, waitErr := store.Wait.Check("wait", r.Wait)
	if err := cmp.Or(store.CheckName("name", r.Queue), mostErr, ttlErr, waitErr, requestErr); err != nil {
		return nil, 0, err
	}
	start := time.Now()
	claim := call(claimScript, ns, r.Queue, store.ID("job claim", string(request)), most, ttl.Milliseconds(), store.MaxPageBytes, wait > 0)
	// A retry asks for what is left of the wait, so that is no part of the receipt.
	claim.Receipt = request.Receipt(ns.Locate(r.Queue), "claim-jobs", most, ttl)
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
func (m *Manager) await(ctx context.Context, claim store.Call, wait time.Duration) (store.Reply, error) {
	if wait == 0 {
		return m.store.Run(ctx, claim)
	}
	deadline := time.Now().Add(wait)
	hints, err := m.store.Listen(claim.Partition, claim.Keys[0])
	if err != nil {
		return store.Reply{}, err
	}
	defer hints.Close()
	for {
		reply, err := m.store.Run(ctx, claim)
		left := time.Until(deadline)
		if err != nil || reply.Status != "none" || left <= 0 {
			return reply, err
		}
		// No hint comes when a job's time arrives, or a claim lapses.
		if err := hints.Wait(ctx, min(left, reply.Duration(0), store.Recheck)); err != nil {
			return store.Reply{}, err
		}
	}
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
