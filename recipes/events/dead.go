package events

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/tenure-dev/tenure/internal/store"
)

// DeadLetter is a copy of an event that a group gave up on.
type DeadLetter struct {
	Event
	Attempts int
	Reason   string
	DiedAt   time.Time
}

// ListDead gives a page of dead letters in the order of their ids, and the token of the next page if there is one.
func (m *Manager) ListDead(ctx context.Context, g Group, page store.Page) (letters []DeadLetter, next string, err error) {
	size, err := checkPage(page)
	if err := cmp.Or(g.check(), err); err != nil {
		return nil, "", err
	}
	reply, err := m.run(ctx, g.call(listDeadScript, page.Token, size, store.MaxPageBytes))
	if err != nil {
		return nil, "", err
	}
	for _, stored := range reply.Texts(1) {
		letters = append(letters, parseDeadLetter(stored))
	}
	return letters, reply.Text(0), nil
}

// parseDeadLetter reads what move_to_dead_letters in attempts.lua wrote.
func parseDeadLetter(stored string) DeadLetter {
	field := strings.SplitN(stored, " ", 5)
	rest, split := field[4], store.Number(field[3])
	return DeadLetter{
		Event: newEvent(field[0], rest[split:]), Reason: rest[:split],
		Attempts: int(store.Number(field[1])), DiedAt: time.UnixMilli(store.Number(field[2])),
	}
}

// Requeue gives a dead letter's event all its attempts again, and reports whether there was such a letter.
func (m *Manager) Requeue(ctx context.Context, g Group, eventID string, requestID []byte) (bool, error) {
	return m.changeDeadLetter(ctx, g, requeueScript, "requeue-dead-event", eventID, requestID)
}

// DeleteDead drops a dead letter, and reports whether there was one.
func (m *Manager) DeleteDead(ctx context.Context, g Group, eventID string, requestID []byte) (bool, error) {
	return m.changeDeadLetter(ctx, g, deleteDeadScript, "delete-dead-event", eventID, requestID)
}

func (m *Manager) changeDeadLetter(ctx context.Context, g Group, script *store.Script, action, eventID string, requestID []byte) (bool, error) {
	id, err := store.ParseRequestID(requestID)
	if err := cmp.Or(g.check(), checkID("event_id", eventID), err); err != nil {
		return false, err
	}
	reply, err := m.run(ctx, g.withReceipt(g.essentialCall(script, eventID), id, action))
	if reply.Status == "limit" {
		return false, fmt.Errorf("%w: the group has %d events pending", store.ErrLimit, reply.Int(0))
	}
	return reply.Status == "done", err
}
