package workload

import (
	"context"
	"errors"

	"github.com/tenure-dev/tenure/client"
	"github.com/tenure-dev/tenure/tests/faults/history"
)

// The promises of sessions.
const (
	NeverReturns = "a revoked session never returns"
	SessionLasts = "a session lasts until it is revoked"
)

var sessionEnders = enders{"rotate", "revoke", "revoke all"}

// Sessions creates a session, and races to read, update, rotate and revoke it. Ref names the token, and Number is the
// version. Value is the data, or for a rotation the new token's name.
var Sessions = Workload{play: playSessions, Spec: history.Spec{
	Workload: "sessions",
	Promises: []history.Promise{
		{Name: NeverReturns, Check: sessionEnders.neverReturns},
		{Name: SessionLasts, Check: sessionEnders.neverVanishes},
	},
	Model: history.NewModel(withoutUnsettled("get"), stepSession),
}}

// cookie is what one user of a session knows of it.
type cookie struct {
	token, ref string
	version    int64
}

func playSessions(r Round) {
	// An anonymous session gains its subject in two steps, between which revoking all would rightly find nothing.
	anonymous := r.oneIn(3)
	first, created := r.createSession(anonymous)
	if !created {
		return
	}
	r.age()
	const users = 2
	cookies := make(chan cookie, users+1)
	cookies <- first
	r.race(users, func(r Round) {
		mine := first
		for range 2 {
			r.useSession(&mine, anonymous)
		}
		if mine.ref != first.ref {
			cookies <- mine
		}
	})
	close(cookies)
	var reads []func() history.Call
	for k := range cookies {
		reads = append(reads, func() history.Call { return r.getSession(&k) })
	}
	r.later(reads...)
}

func (r Round) useSession(k *cookie, anonymous bool) {
	switch n := r.rand.IntN(10); {
	case n == 0 && !anonymous:
		r.revokeAllSessions()
	case n < 2:
		r.revokeSession(k)
	case n < 4:
		r.rotateSession(k)
	case n < 7:
		r.updateSession(k)
	default:
		r.getSession(k)
	}
}

func (r Round) createSession(anonymous bool) (cookie, bool) {
	k := cookie{ref: r.newRef(), version: 1}
	options := client.SessionOptions{Data: []byte("first"), IdleTTL: longTTL}
	if !anonymous {
		options.Subject = r.key
	}
	call := r.call(history.Call{Op: "create", Ref: k.ref, Value: "first"}, func(ctx context.Context, _ *history.Call) (err error) {
		k.token, _, err = r.sdk.CreateSession(ctx, options)
		return err
	})
	return k, call.Outcome == history.OK
}

func (r Round) getSession(k *cookie) history.Call {
	return r.call(history.Call{Op: "get", Ref: k.ref}, func(ctx context.Context, c *history.Call) error {
		session, err := r.sdk.GetSession(ctx, k.token)
		c.Value, c.Number, k.version = string(session.Data), session.Version, max(k.version, session.Version)
		return err
	}, client.ErrSessionNotFound)
}

// updateSession records a stale version as an operation of its own, since that answer shows a live session.
func (r Round) updateSession(k *cookie) {
	update := history.Call{Op: "update", Ref: k.ref, Value: "data " + r.newRef(), Number: k.version}
	r.call(update, func(ctx context.Context, c *history.Call) error {
		session, err := r.sdk.UpdateSession(ctx, k.token, []byte(c.Value), k.version)
		if errors.Is(err, client.ErrStaleVersion) {
			c.Op, err = "stale update", nil
		}
		k.version = max(k.version, session.Version)
		return err
	}, client.ErrSessionNotFound)
}

func (r Round) rotateSession(k *cookie) {
	r.call(history.Call{Op: "rotate", Ref: k.ref, Value: r.newRef()}, func(ctx context.Context, c *history.Call) error {
		token, _, err := r.sdk.RotateSession(ctx, k.token, client.RotateSessionOptions{Subject: r.key})
		if err == nil {
			k.token, k.ref = token, c.Value
		}
		return err
	}, client.ErrSessionNotFound)
}

func (r Round) revokeSession(k *cookie) {
	r.call(history.Call{Op: "revoke", Ref: k.ref}, func(ctx context.Context, _ *history.Call) error {
		revoked, err := r.sdk.RevokeSession(ctx, k.token)
		return found(revoked, err, client.ErrSessionNotFound)
	}, client.ErrSessionNotFound)
}

func (r Round) revokeAllSessions() {
	r.call(history.Call{Op: "revoke all"}, func(ctx context.Context, _ *history.Call) error {
		count, err := r.sdk.RevokeAllSessions(ctx, r.key, "")
		return found(count > 0, err, client.ErrSessionNotFound)
	}, client.ErrSessionNotFound)
}

type sessionState struct {
	Token, Data string
	Version     int64
}

func stepSession(s sessionState, c history.Call) (bool, sessionState) {
	live := s.Token != "" && (c.Ref == s.Token || c.Op == "revoke all")
	switch {
	case c.Op == "create":
		return true, sessionState{Token: c.Ref, Data: c.Value, Version: 1}
	case c.Outcome == history.Refused:
		return !live, s
	case c.Op == "get":
		return live && c.Value == s.Data && c.Number == s.Version, s
	case c.Op == "stale update":
		return live && c.Number != s.Version, s
	case c.Op == "update":
		return judge(c, live && c.Number == s.Version, s, sessionState{Token: s.Token, Data: c.Value, Version: s.Version + 1})
	case c.Op == "rotate":
		return judge(c, live, s, sessionState{Token: c.Value, Data: s.Data, Version: s.Version})
	}
	return judge(c, live, s, sessionState{})
}
