package store

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

// Call is one run of a script. Every script must be harmless to repeat, by its nature or through a receipt.
type Call struct {
	Script    *Script
	Partition Partition
	Keys      []string // all in Partition
	Args      []any    // strings, byte slices, integers and booleans
	// Receipt is required by, and only by, a script made with NewOnceScript.
	Receipt Receipt
	// Essential marks work that keeps or frees something already granted. It has room of its own under overload.
	Essential bool
	// Leads is a topic whose listeners on this instance are woken once the script is queued, so that their own scripts
	// can follow it in its pipeline. Nothing promises that they do.
	Leads string
}

const (
	// Essential calls may fill this many times MaxInFlight.
	essentialRoom = 8
	// Run goes on after a failure for this long, and at least once. Then it is the caller's turn, on another instance.
	resendFor    = time.Second
	maxRedirects = 8
)

// Run runs a script, and sends it again while its outcome is unknown. After an error that matches ErrUnavailable or
// ErrTooFewReplicas, or the context's, the script may have run or may yet run. The end of ctx is noticed within
// lateAfter.
func (s *Store) Run(ctx context.Context, call Call) (Reply, error) {
	n, err := s.primary(ctx, call.Partition)
	if err != nil {
		return Reply{}, s.giveUp(ctx, err)
	}
	room := int64(s.config.MaxInFlight)
	if call.Essential {
		room *= essentialRoom
	}
	defer n.inFlight.Add(-1)
	if n.inFlight.Add(1) > room {
		return Reply{}, ErrOverloaded
	}
	reply, err := s.deliver(ctx, n, &call)
	if err != nil || !call.Script.once {
		return reply, err
	}
	return s.settle(reply)
}

func (s *Store) deliver(ctx context.Context, n *node, call *Call) (Reply, error) {
	var (
		start               = time.Now()
		failures, redirects int
		withSource, asking  bool
		resent              bool
	)
	for {
		j := s.newJob(ctx, call, withSource, asking)
		if n.submit(j); call.Leads != "" {
			s.Wake(call.Leads)
		}
		if !j.await() {
			return Reply{}, ctx.Err()
		}
		if j.err == nil {
			reply := newReply(j, resent)
			call.Script.observe(reply)
			j.recycle()
			return reply, nil
		}
		// Redis refuses these two before the script runs.
		if redis.HasErrorPrefix(j.err, "NOSCRIPT") && !withSource {
			withSource = true
			continue
		}
		to, redirected := redirection(j.err)
		var err error
		if redirected && s.cluster != nil && redirects < maxRedirects {
			redirects++
			if asking = to.ask; !asking {
				s.cluster.directory.ReloadState(ctx)
			}
			n, err = s.cluster.node(to.from(n.client.Options().Addr))
		} else {
			failures++
			s.failures.Add(1)
			if !transient(j.err) || failures > 1 && time.Since(start) > resendFor {
				return Reply{}, s.giveUp(ctx, j.err)
			}
			resent = resent || !j.sentAt.IsZero()
			asking, redirects = false, 0
			n, err = s.reroute(ctx, call.Partition, failures)
		}
		if err != nil {
			return Reply{}, s.giveUp(ctx, err)
		}
	}
}

// reroute pauses after a failure, not at all after the first, and looks for the primary again.
func (s *Store) reroute(ctx context.Context, p Partition, failures int) (*node, error) {
	if s.cluster != nil {
		s.cluster.directory.ReloadState(ctx)
	}
	select {
	case <-time.After(time.Duration(min(failures-1, 5)) * 20 * time.Millisecond):
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-s.life.Done():
		return nil, redis.ErrClosed
	}
	return s.primary(ctx, p)
}

func (s *Store) giveUp(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return s.explain(err)
}
