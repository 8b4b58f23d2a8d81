package presence

import (
	"context"

	"github.com/tenure-dev/tenure/internal/store"
)

const (
	// A group is pruned when it holds more expired members than pruneAbove, by prunedPerScript at a time.
	pruneAbove, prunedPerScript = 32, 300
	stepsPerPruned              = 5
)

// runAndPrune runs a script whose first field counts the group's expired members, and prunes the group if they are many.
// Members can expire in their thousands while one that stays keeps the group's keys alive.
func (m *Manager) runAndPrune(ctx context.Context, ns store.Namespace, group string, c store.Call) (store.Reply, error) {
	reply, err := m.store.Run(ctx, c)
	if reply.Status != "ok" || reply.Int(0) <= pruneAbove {
		return reply, err
	}
	// Every member's heartbeat finds the same backlog, and one at a time is enough.
	if _, begun := m.pruning.LoadOrStore(c.Keys[0], nil); !begun {
		defer m.pruning.Delete(c.Keys[0])
		prune := call(pruneScript, ns, group, prunedPerScript)
		prune.Keys = append(prune.Keys, ns.Locate(group).Key(absentKind, ""))
		prune.Work.Steps = stepsPerPruned * min(int(reply.Int(0)), prunedPerScript)
		_, _ = m.store.Run(ctx, prune) // The call has its answer, and the next one prunes if this fails.
	}
	return reply, nil
}
