package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/tenure-dev/tenure/internal/engine"
	"github.com/tenure-dev/tenure/internal/store"
)

// ErrUnusable is Vet's error for a Redis that it could not judge, and that may yet come up.
var ErrUnusable = errors.New("cannot use Redis")

// Monitor runs the checks for a server: before it starts, and for as long as it runs. One goroutine at a time may call
// Vet and Recheck.
type Monitor struct {
	surveyor
	log      *slog.Logger
	logged   []Finding // what the last check found
	problems atomic.Int64
	// dangerous are the nodes for whose sake new state is refused.
	dangerous []string
}

// NewMonitor makes a Monitor.
func NewMonitor(e *engine.Engine, settings Settings, log *slog.Logger) *Monitor {
	return &Monitor{surveyor: surveyor{engine: e, settings: settings}, log: log}
}

// Problems counts the findings of the last check that would keep a server from starting.
func (m *Monitor) Problems() int64 { return m.problems.Load() }

// Vet refuses a deployment that would break a promise without anybody noticing. A shard that is down or short of
// replicas does not stop the start: its calls fail openly, and it may be back in a moment.
func (m *Monitor) Vet(ctx context.Context) error {
	if m.engine.Topology() == engine.Embedded {
		if m.settings.minReplicas() > 0 || m.settings.Acks == engine.AcksInSync {
			return errors.New("the embedded store has no replicas: waiting for them needs --redis")
		}
		return nil
	}
	// What the nodes say of themselves explains more than a failed call, so it comes first.
	s, err := m.survey(ctx)
	if err == nil {
		found := check(s, m.settings).findings
		if refusals := found.between(refusal, danger); len(refusals) > 0 {
			return refusals[0]
		}
		m.report(found)
	}
	// A Redis that is loading its data, say, tells its settings although it serves nothing yet.
	switch callErr := m.engine.Check(ctx); {
	case err == nil && engine.MayPass(callErr):
		m.log.Warn("calls will fail until Redis is ready", "error", store.Detail(callErr))
	case err != nil || callErr != nil:
		return fmt.Errorf("%w: %s", ErrUnusable, store.Detail(cmp.Or(callErr, err)))
	}
	return nil
}

// Recheck logs what has changed, and makes the store refuse new state while a primary could lose it.
func (m *Monitor) Recheck(ctx context.Context) {
	if m.engine.Topology() == engine.Embedded {
		return
	}
	s, err := m.survey(ctx)
	if err != nil || ctx.Err() != nil {
		return // The health check reports an outage.
	}
	found := check(s, m.settings).findings
	m.report(found)
	if i := slices.IndexFunc(found, func(f finding) bool { return f.severity == danger && f.onPrimary }); i >= 0 {
		m.dangerous = found[i].nodes
		// Callers are not shown Redis's addresses.
		why := strings.ReplaceAll(found[i].What, " at NODES", "")
		m.engine.Store().RefuseNewState(store.Unavailable("nothing new is granted or spent, because "+why, found[i].spelledOut()))
	} else if every(s.shards, func(sh shard) bool { return sh.primary.err == nil || !slices.Contains(m.dangerous, sh.primary.address) }) {
		m.dangerous = nil
		m.engine.Store().RefuseNewState(nil)
	}
}

// report logs each finding when it first appears. A node that is down is left to the health check and the engine.
func (m *Monitor) report(found findings) {
	found = slices.DeleteFunc(slices.Clone(found), func(f finding) bool { return f.outage })
	var now []Finding
	for _, f := range found {
		spelled, level := f.spelledOut(), slog.LevelWarn
		if f.severity >= refusal {
			level = slog.LevelError
		}
		if now = append(now, spelled); !slices.Contains(m.logged, spelled) {
			m.log.Log(context.Background(), level, spelled.What, "fix", spelled.Fix)
		}
	}
	count := int64(len(found.between(refusal, danger)))
	if m.logged = now; m.problems.Swap(count) > 0 && count == 0 {
		m.log.Info("Redis passes its checks again")
	}
}
