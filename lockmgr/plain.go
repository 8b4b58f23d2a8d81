package lockmgr

import (
	"context"
	"fmt"
	"time"

	"github.com/tenure-dev/tenure/internal/store"
)

const (
	tokenLength = store.KeyLockTokenLength
	// redislock announces no release, so the queue's head has to poll.
	plainPoll = 20 * time.Millisecond
	// A plain key is taken for at most this long, and extended once the lease is granted. So an instance that dies in
	// between blocks nobody for a whole TTL.
	plainTrial = 3 * time.Second
)

// bridgedStep is step in a bridged namespace. The plain key is taken only at the head of the queue, and before the grant.
func (a *attempt) bridgedStep(ctx context.Context, stay bool) (outcome, error) {
	reply, err := a.ask(ctx, "ask", a.details)
	if err != nil {
		return outcome{}, err
	}
	plain := ""
	if reply.Status == "turn" {
		if plain, err = a.obtainPlain(ctx); err != nil {
			return outcome{}, err
		}
	}
	switch {
	case plain != "":
		return a.grantWith(ctx, plain, stay)
	case reply.Status != "turn" && reply.Status != "queued":
		return a.confirm(ctx, reply, "")
	case !stay:
		if err := a.leave(ctx); err != nil {
			return outcome{}, err
		}
		return outcome{}, fmt.Errorf("%w, through Tenure or by a redislock client", ErrHeld)
	case reply.Status == "turn":
		return outcome{queued: true, lookAgain: plainPoll}, nil
	}
	return a.interpret(reply)
}

func (a *attempt) grantWith(ctx context.Context, plain string, stay bool) (outcome, error) {
	d := a.details
	d.plain = plain
	reply, err := a.ask(ctx, action(stay), d)
	if err != nil {
		// The grant may have happened, so the key is left to lapse.
		return outcome{}, err
	}
	return a.confirm(ctx, reply, plain)
}

// confirm extends the plain key of a granted lease, and gives up the one just obtained if the lease does not use it.
func (a *attempt) confirm(ctx context.Context, reply store.Reply, obtained string) (outcome, error) {
	used := ""
	if reply.Status == "granted" {
		if used = obtained; reply.Len() > 2 {
			used = decodeDetails(reply.Text(2)).plain
		}
	}
	if obtained != used {
		a.dropPlain(ctx, obtained)
	}
	out, err := a.interpret(reply)
	if used != "" {
		err = a.extendPlain(ctx, a.lock, a.id, used, out.lease.TTL)
	}
	return out, err
}

// obtainPlain returns the token and the key joined, or "" if the key is taken. The token is new each time, so that an
// attempt which gives a key up cannot take it from another attempt at the same request.
func (a *attempt) obtainPlain(ctx context.Context) (plain string, err error) {
	key := a.prefix + a.lock.name
	token, err := a.keyLocks.TryLock(ctx, key, min(a.ttl, plainTrial))
	if token == "" {
		return "", err
	}
	return token + key, nil
}

// extendPlain runs after the script that gave the lease its TTL, so the lease's expiry is the earlier of the two. If
// the key has lapsed, a redislock client may have held it since, and the lease is over.
func (m *Manager) extendPlain(ctx context.Context, l lock, id, plain string, ttl time.Duration) error {
	if plain[tokenLength:] != m.bridges[l.ns]+l.name {
		return ErrBridgeMismatch
	}
	ours, err := m.keyLocks.Extend(ctx, plain[tokenLength:], plain[:tokenLength], ttl+time.Millisecond)
	if err != nil || ours {
		return err
	}
	if _, err := m.release(ctx, l, id, false); err != nil {
		return err
	}
	return fmt.Errorf("%w: its redislock key lapsed", ErrLeaseLost)
}

// dropPlainOf deletes the plain key of a lease that ended, given its details, which are empty unless it was bridged.
func (m *Manager) dropPlainOf(ctx context.Context, encoded string) {
	if encoded != "" {
		m.dropPlain(ctx, decodeDetails(encoded).plain)
	}
}

// dropPlain only saves time: a key that it fails to delete lapses.
func (m *Manager) dropPlain(ctx context.Context, plain string) {
	if plain != "" {
		_ = m.keyLocks.Unlock(context.WithoutCancel(ctx), plain[tokenLength:], plain[:tokenLength])
	}
}
