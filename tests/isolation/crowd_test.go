//go:build isolation

package isolation

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/client"
	"github.com/tenure-dev/tenure/tests/isolation/worst"
)

// A crowd calls through the Go SDK, whose batches bring a server several times the calls that separate RPCs can.
func TestNoCrowdCostsALease(t *testing.T) {
	addToCounters := func(_ *testing.T, sdk *client.Client) crowdCall {
		return func(ctx context.Context, caller int) error {
			_, err := sdk.AddCounter(ctx, fmt.Sprint(caller), 1, client.CounterOptions{})
			return err
		}
	}
	readOneSession := func(t *testing.T, sdk *client.Client) crowdCall {
		token, _, err := sdk.CreateSession(t.Context(), client.SessionOptions{Subject: "ada"})
		require.NoError(t, err)
		return func(ctx context.Context, _ int) error {
			_, err := sdk.GetSession(ctx, token)
			return err
		}
	}
	results := newTable("crowds", "Callers, through the Go SDK", "Calls a second", "Slowest renewal", "Leases lost")
	for _, c := range []struct {
		name    string
		callers int
		late    bool
		prepare func(*testing.T, *client.Client) crowdCall
	}{
		{"4,000 add to counters, and Redis answers late", 4000, true, addToCounters},
		{"4,000 read one session, and Redis answers late", 4000, true, readOneSession},
		{"20,000 add to counters", 20_000, false, addToCounters},
		{"20,000 read one session", 20_000, false, readOneSession},
	} {
		t.Run(c.name, func(t *testing.T) {
			const length = 4 * time.Second
			s := newStage(t)
			var server *instance
			slowDown := func() {}
			if c.late {
				server, slowDown = s.startLateServer()
			} else {
				server = s.startServer()
			}
			sdk, err := client.New(server.Addr, client.Config{Namespace: "crowd"})
			require.NoError(t, err)
			defer sdk.Close()
			call, holders := c.prepare(t, sdk), server.startBystanders("")
			slowDown()

			flood := worst.StartFlood(t.Context(), c.callers, func(ctx context.Context, caller, _ int) error { return call(ctx, caller) })
			time.Sleep(length)
			done, f := flood.Done.Load(), holders.leave()
			assert.NoError(t, flood.Stop())
			assert.Positive(t, done, "calls that were answered")
			results.add(c.name, count(done/int64(length/time.Second)), millis(f.slowestRenewal), f.lost)
		})
	}
}

type crowdCall func(ctx context.Context, caller int) error
