package workload

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tenure-dev/tenure/client"
	"github.com/tenure-dev/tenure/tests/faults/history"
)

// The promises of one-time tokens.
const (
	ConsumedOnce = "a token is consumed at most once"
	TokenLasts   = "a token lasts until it is consumed or revoked"
)

var tokenEnders = enders{"consume", "revoke", "revoke all"}

// Tokens issues a token or a short code, and races to spend or revoke it. Value is the payload.
var Tokens = Workload{play: playTokens, Spec: history.Spec{
	Workload: "tokens",
	Promises: []history.Promise{
		{Name: ConsumedOnce, Check: consumedOnce},
		{Name: TokenLasts, Check: tokenEnders.neverVanishes},
	},
	Model: history.NewModel(withoutUnsettled("peek"), stepToken),
}}

const (
	purpose = "faults"
	// Nothing may expire in a run, since the models could not tell that from a loss.
	longTTL = 24 * time.Hour
)

func playTokens(r Round) {
	t := Token{isCode: r.oneIn(4), owned: r.oneIn(2)}
	if r.issue(&t).Outcome != history.OK {
		return
	}
	r.age()
	r.race(r.rand.IntN(4), func(r Round) {
		switch n := r.rand.IntN(6); {
		case n == 0 && (t.owned || t.isCode):
			r.revokeAllTokens()
		case n == 1 && !t.isCode:
			r.revokeToken(t)
		case n == 2 && !t.isCode:
			r.peek(t)
		default:
			r.Consume(t)
		}
	})
	r.later(func() history.Call { return r.Consume(t) })
}

// Token is a one-time token or a short code. If it has a subject, that is the round's key.
type Token struct {
	secret        string
	isCode, owned bool
}

// Issue makes a token that has no subject.
func (r Round) Issue() (t Token, call history.Call) {
	call = r.issue(&t)
	return t, call
}

func (r Round) issue(t *Token) history.Call {
	return r.call(history.Call{Op: "issue", Value: "payload of " + r.key}, func(ctx context.Context, c *history.Call) (err error) {
		if t.isCode {
			t.secret, err = r.sdk.IssueCode(ctx, purpose, r.key, client.CodeOptions{Payload: []byte(c.Value), TTL: longTTL})
			return err
		}
		options := client.TokenOptions{Payload: []byte(c.Value), TTL: longTTL}
		if t.owned {
			options.Subject = r.key
		}
		t.secret, err = r.sdk.IssueToken(ctx, purpose, options)
		return err
	})
}

// Consume spends a token. It is Refused if there is none.
func (r Round) Consume(t Token) history.Call {
	return r.call(history.Call{Op: "consume"}, func(ctx context.Context, c *history.Call) (err error) {
		var info client.TokenInfo
		if t.isCode {
			info.Payload, err = r.sdk.ConsumeCode(ctx, purpose, r.key, t.secret)
		} else {
			info, err = r.sdk.ConsumeToken(ctx, purpose, t.secret)
		}
		c.Value = string(info.Payload)
		return err
	}, client.ErrTokenNotFound)
}

func (r Round) peek(t Token) {
	r.call(history.Call{Op: "peek"}, func(ctx context.Context, c *history.Call) error {
		info, err := r.sdk.PeekToken(ctx, purpose, t.secret)
		c.Value = string(info.Payload)
		return err
	}, client.ErrTokenNotFound)
}

func (r Round) revokeToken(t Token) {
	r.call(history.Call{Op: "revoke"}, func(ctx context.Context, _ *history.Call) error {
		revoked, err := r.sdk.RevokeToken(ctx, purpose, t.secret)
		return found(revoked, err, client.ErrTokenNotFound)
	}, client.ErrTokenNotFound)
}

func (r Round) revokeAllTokens() {
	r.call(history.Call{Op: "revoke all"}, func(ctx context.Context, _ *history.Call) error {
		count, err := r.sdk.RevokeAllTokens(ctx, purpose, r.key)
		return found(count > 0, err, client.ErrTokenNotFound)
	}, client.ErrTokenNotFound)
}

func consumedOnce(calls []history.Call) error {
	winners := slices.DeleteFunc(slices.Clone(calls), func(c history.Call) bool { return !c.Did("consume") })
	if len(winners) > 1 {
		return fmt.Errorf("these all spent it: %v", winners)
	}
	return tokenEnders.neverReturns(calls)
}

// stepToken's state is the payload, or empty while there is no token.
func stepToken(payload string, c history.Call) (bool, string) {
	switch {
	case c.Op == "issue":
		return true, c.Value
	case (c.Did("peek") || c.Did("consume")) && c.Value != payload:
		return false, payload
	case c.Op == "peek":
		return judge(c, payload != "", payload, payload)
	}
	return judge(c, payload != "", payload, "")
}
