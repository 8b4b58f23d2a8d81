package upgrade

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/client"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

// The last release reads and acknowledges events without keeping the counts that this one has in a group's record.
func TestBothReleasesWorkOnOneQueueAndOneGroup(t *testing.T) {
	const count = 300
	redis := rig.StartRedis(t, rig.RedisOptions{})
	var both []*client.Client
	for _, binary := range []string{rig.BuildCommit(t, lastRelease, "./cmd/tenure"), rig.Build(t, "./cmd/tenure")} {
		args := []string{"--redis", redis.URL(), "--redis-timeout", rig.Patience.String()}
		both = append(both, suite.Connect(t, rig.StartServerWith(t, rig.ServerOptions{Binary: binary, Args: args}).Addr, client.Config{}))
	}
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	_, err := both[1].SetEventGroup(ctx, "s", "g", client.EventGroupOptions{ClaimTTL: time.Hour})
	require.NoError(t, err)

	// Everything fails once. Then a tenth dies, and the rest succeeds.
	var succeeded sync.Map
	handle := func(payload []byte, attempt int) error {
		switch {
		case attempt == 1:
			return errors.New("once more")
		case payload[len(payload)-1] == '0':
			return client.Final(errors.New("poison"))
		}
		succeeded.Store(string(payload), true)
		return nil
	}
	for _, c := range append(both, both...) {
		running.Go(func() {
			options := client.ConsumeEventsOptions{Concurrency: 3, Backoff: func(client.Event, error) time.Duration { return 0 }}
			_ = c.ConsumeEvents(ctx, "s", "g", options, func(_ context.Context, e client.Event) error { return handle(e.Payload, e.Attempt) })
		})
		running.Go(func() {
			options := client.WorkerOptions{ClaimTTL: time.Hour, Backoff: func(client.Job, error) time.Duration { return 0 }}
			_ = c.RunWorker(ctx, "q", options, func(_ context.Context, job client.Job) error { return handle(job.Payload, job.Attempt) })
		})
	}
	for i := range count {
		_, err := both[i%2].PublishEvent(ctx, "s", fmt.Append(nil, "event ", i), client.PublishEventOptions{})
		require.NoError(t, err)
		_, _, err = both[i%2].ScheduleJob(ctx, "q", fmt.Append(nil, "job ", i), client.JobOptions{})
		require.NoError(t, err)
	}

	want := client.EventGroup{Name: "g", ClaimTTL: time.Hour, MaxAttempts: 10, Dead: count / 10}
	for _, c := range both {
		rig.Eventually(t, "only dead letters to be left", func() bool {
			stream, streamErr := c.GetEventStream(ctx, "s")
			queue, queueErr := c.GetJobQueue(ctx, "q")
			require.NoError(t, errors.Join(streamErr, queueErr))
			return stream.Groups[0] == want && queue == client.JobQueue{Dead: count / 10}
		})
	}
	done := 0
	for range succeeded.Range {
		done++
	}
	require.Equal(t, 2*(count-count/10), done)
}
