package main

import (
	"context"
	cryptorand "crypto/rand"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/redis/rueidis"

	"github.com/tenure-dev/tenure/client"
)

const (
	fewSessions = 1000
	purpose     = "reset"
	recordTTL   = 30 * time.Minute
)

// payload is the data of every session, token and result.
var payload = strings.Repeat("0123456789", 10)

// serviceGroup sets each service beside the least that a caller could send to Redis for the same job.
func serviceGroup() group {
	g := group{scenarios: []scenario{{
		id: "sessions", title: "256 callers read and slide sessions", unit: "calls/s", brief: true,
		contenders: []contender{
			{"tenure", "Tenure: GetSession", throughSDK(readSessions(fewSessions))},
			{"redis", "Redis: GETEX", throughRedis(readBareSessions)},
		},
	}, {
		id: "tokens", title: "256 callers issue and consume tokens", unit: "tokens/s", brief: true,
		contenders: []contender{
			{"tenure", "Tenure: IssueToken, ConsumeToken", throughSDK(spendTokens)},
			{"redis", "Redis: SET, GETDEL", throughRedis(spendBareTokens)},
		},
	}, {
		id: "idempotency", title: "256 callers run new operations", unit: "operations/s", brief: true,
		contenders: []contender{
			{"tenure", "Tenure: Once", throughSDK(runOperations)},
			{"redis", "Redis: SET NX, SET XX", throughRedis(runBareOperations)},
		},
	}}}
	for _, s := range g.scenarios {
		g.goals = append(g.goals, goal{id: s.id + "_vs_redis", table: s.id, row: "tenure", against: []string{"redis"}})
	}
	return g
}

// job prepares a client's store, and returns the step that every caller repeats.
type job[C any] func(context.Context, C) (step, error)

func throughSDK(j job[*client.Client]) starter { return through(deployment{}.start, j) }

func throughRedis(j job[rueidis.Client]) starter {
	return through(func(l *lab) (rueidis.Client, error) { return l.startRueidis(unsynced) }, j)
}

func through[C any](connect func(*lab) (C, error), j job[C]) starter {
	return func(l *lab) (trial, error) {
		c, err := connect(l)
		if err != nil {
			return nil, err
		}
		s, err := j(l.ctx, c)
		return l.drive(slices.Repeat([]step{s}, manyCallers)), err
	}
}

// readSessions makes sessions, each of its own subject, and reads them in random order.
func readSessions(count int) job[*client.Client] {
	return func(ctx context.Context, c *client.Client) (step, error) {
		tokens := make([]string, count)
		err := fill(ctx, 0, count, func(ctx context.Context, i int) (err error) {
			tokens[i], _, err = c.CreateSession(ctx, client.SessionOptions{Subject: subject(i), Data: []byte(payload)})
			return err
		})
		return timed(func(ctx context.Context) error {
			session, err := c.GetSession(ctx, tokens[rand.N(count)])
			return expectPayload(session.Data, err)
		}), err
	}
}

func readBareSessions(ctx context.Context, c rueidis.Client) (step, error) {
	keys := make([]string, fewSessions)
	err := fill(ctx, 0, len(keys), func(ctx context.Context, i int) error {
		keys[i] = cryptorand.Text()
		return c.Do(ctx, c.B().Set().Key(keys[i]).Value(payload).Ex(recordTTL).Build()).Error()
	})
	return timed(func(ctx context.Context) error {
		return expectPayload(c.Do(ctx, c.B().Getex().Key(keys[rand.N(len(keys))]).Ex(recordTTL).Build()).AsBytes())
	}), err
}

func spendTokens(_ context.Context, c *client.Client) (step, error) {
	return timed(func(ctx context.Context) error {
		token, err := c.IssueToken(ctx, purpose, client.TokenOptions{Payload: []byte(payload)})
		if err != nil {
			return err
		}
		info, err := c.ConsumeToken(ctx, purpose, token)
		return expectPayload(info.Payload, err)
	}), nil
}

func spendBareTokens(_ context.Context, c rueidis.Client) (step, error) {
	return timed(func(ctx context.Context) error {
		key := cryptorand.Text()
		if err := c.Do(ctx, c.B().Set().Key(key).Value(payload).Ex(recordTTL).Build()).Error(); err != nil {
			return err
		}
		return expectPayload(c.Do(ctx, c.B().Getdel().Key(key).Build()).AsBytes())
	}), nil
}

func runOperations(_ context.Context, c *client.Client) (step, error) {
	return timed(func(ctx context.Context) error { return runOperation(ctx, c) }), nil
}

func runOperation(ctx context.Context, c *client.Client) error {
	work := func(context.Context, client.Attempt) ([]byte, error) { return []byte(payload), nil }
	return expectPayload(c.Once(ctx, cryptorand.Text(), client.OnceOptions{Fingerprint: []byte(payload)}, work))
}

func runBareOperations(_ context.Context, c rueidis.Client) (step, error) {
	return timed(func(ctx context.Context) error {
		key := cryptorand.Text()
		if err := c.Do(ctx, c.B().Set().Key(key).Value("claimed").Nx().Ex(leaseTTL).Build()).Error(); err != nil {
			return err
		}
		return c.Do(ctx, c.B().Set().Key(key).Value(payload).Xx().Ex(recordTTL).Build()).Error()
	}), nil
}

func subject(i int) string { return fmt.Sprintf("user/%07d", i) }

func expectPayload(got []byte, err error) error {
	if err == nil && string(got) != payload {
		return fmt.Errorf("read %q, which is not what was stored", got)
	}
	return err
}
