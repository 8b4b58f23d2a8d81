package rig

import (
	"context"

	"github.com/stretchr/testify/require"
)

// SlotMove is a slot on its way between two primaries. Until Finish, From
// serves the keys that it still has and answers ASK for all others.
type SlotMove struct {
	Slot     int
	From, To *Redis

	cluster *Cluster
}

// MoveSlot moves the slot of key, with all its keys, to another primary. If to
// is nil, it picks one.
func (c *Cluster) MoveSlot(key string, to *Redis) {
	c.t.Helper()
	c.BeginMove(key, to).Finish()
}

// BeginMove is MoveSlot stopped half way: the slot is marked as migrating and
// importing, and no key has moved.
func (c *Cluster) BeginMove(key string, to *Redis) *SlotMove {
	c.t.Helper()
	slot := c.Slot(key)
	from := c.owner(slot)
	if to == nil {
		others := without(c.Primaries(), from)
		require.NotEmpty(c.t, others, "a slot needs a second primary to move to")
		to = others[0]
	}
	to.do("CLUSTER", "SETSLOT", slot, "IMPORTING", c.ids[from])
	from.do("CLUSTER", "SETSLOT", slot, "MIGRATING", c.ids[to])
	return &SlotMove{Slot: slot, From: from, To: to, cluster: c}
}

// MoveKeys moves up to limit of the keys that From still has, and returns them.
func (m *SlotMove) MoveKeys(limit int) []string {
	t := m.cluster.t
	t.Helper()
	keys, err := m.From.Client.ClusterGetKeysInSlot(context.Background(), m.Slot, limit).Result()
	require.NoError(t, err)
	if len(keys) == 0 {
		return nil
	}
	args := []any{"MIGRATE", loopback, m.To.port, "", 0, Patience.Milliseconds()}
	if password := m.To.options.adminPassword(); password != "" {
		args = append(args, "AUTH", password)
	}
	args = append(args, "KEYS")
	for _, key := range keys {
		args = append(args, key)
	}
	m.From.do(args...)
	return keys
}

// Finish moves the remaining keys, and returns once every running node knows
// the new owner.
func (m *SlotMove) Finish() {
	c := m.cluster
	c.t.Helper()
	for moved := true; moved; {
		moved = len(m.MoveKeys(100)) > 0
	}
	// The importer goes first: were the source to let go before, the two would
	// send clients back and forth.
	m.To.do("CLUSTER", "SETSLOT", m.Slot, "NODE", c.ids[m.To])
	m.From.do("CLUSTER", "SETSLOT", m.Slot, "NODE", c.ids[m.To])
	c.awaitOwner(m.Slot, m.To)
}
