package main

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tenure-dev/tenure/client"
)

// shortReplayWindow is the least that the server allows.
const shortReplayWindow = time.Second

var (
	forgetful    = deployment{flags: []string{"--replay-window", shortReplayWindow.String()}}
	clientMemory = regexp.MustCompile(`tot-mem=(\d+)`)
)

// record stores the i-th record of one kind.
type record func(ctx context.Context, c *client.Client, i int) error

// memoryGroup measures what a record costs Redis.
func memoryGroup(o options) group {
	count := 10_000 / o.shrink
	lasting := func(r record) starter { return weigh(r, count, true) }
	fresh := func(r record) starter { return weigh(r, count, false) }
	operation := func(ctx context.Context, c *client.Client, _ int) error { return runOperation(ctx, c) }
	anonymous := func(int) string { return "" }
	return group{scenarios: []scenario{{
		id: "bytes", title: "Redis memory for one record", unit: "bytes", once: true,
		contenders: []contender{
			{"lease", "a held lock", fresh(leaseRecord)},
			{"operation", "an operation with a 100-byte result", lasting(operation)},
			{"session", "an anonymous session with 100 bytes", lasting(sessionRecord(anonymous))},
			{"subject-session", "a subject's only session, with 100 bytes", lasting(sessionRecord(subject))},
			{"new-subject-session", "the same, within the replay window", fresh(sessionRecord(subject))},
			{"token", "a token with 100 bytes", lasting(tokenRecord)},
			{"new-token", "the same, within the replay window", fresh(tokenRecord)},
		},
	}}}
}

func leaseRecord(ctx context.Context, c *client.Client, i int) error {
	_, err := c.TryLock(ctx, fmt.Sprintf("orders/%06d", i), client.LockOptions{TTL: recordTTL})
	return err
}

func sessionRecord(subjectOf func(int) string) record {
	return func(ctx context.Context, c *client.Client, i int) error {
		_, _, err := c.CreateSession(ctx, client.SessionOptions{Subject: subjectOf(i), Data: []byte(payload)})
		return err
	}
}

func tokenRecord(ctx context.Context, c *client.Client, _ int) error {
	_, err := c.IssueToken(ctx, purpose, client.TokenOptions{Payload: []byte(payload)})
	return err
}

// weigh stores count records twice, and reports what the second lot added. So fixed costs are left out, and Redis's
// hash tables double once, as they do on average.
func weigh(r record, count int, afterReceipts bool) starter {
	return func(l *lab) (trial, error) {
		addr, err := l.startRedis(unsynced)
		if err != nil {
			return nil, err
		}
		var d deployment
		var settle time.Duration
		if afterReceipts {
			d, settle = forgetful, shortReplayWindow
		}
		c, err := d.startOn(l, "redis://"+addr)
		admin := l.goRedis(addr)
		return func() (sample, error) {
			var used [2]int
			for lot := range used {
				err := fill(l.ctx, lot*count, (lot+1)*count, func(ctx context.Context, i int) error { return r(ctx, c, i) })
				if err != nil {
					return sample{}, err
				}
				if used[lot], err = usedMemory(l.ctx, admin, settle); err != nil {
					return sample{}, err
				}
			}
			return sample{Value: float64(used[1]-used[0]) / float64(count)}, nil
		}, err
	}
}

// usedMemory leaves out connections' buffers, and keys that expire within settle.
func usedMemory(ctx context.Context, c *redis.Client, settle time.Duration) (int, error) {
	if err := sleep(ctx, settle+10*time.Millisecond); err != nil {
		return 0, err
	}
	// Redis frees expired keys at its leisure, or when a scan comes upon them.
	keys := c.Scan(ctx, 0, "", 1000).Iterator()
	for range keys.Vals(ctx) {
		continue
	}
	// INFO's own figure for the buffers lags behind its total.
	clients, info := c.ClientList(ctx), c.InfoMap(ctx, "memory")
	used, err := strconv.Atoi(info.Item("Memory", "used_memory"))
	for _, match := range clientMemory.FindAllStringSubmatch(clients.Val(), -1) {
		buffers, _ := strconv.Atoi(match[1])
		used -= buffers
	}
	return used, cmp.Or(keys.Err(), clients.Err(), info.Err(), err)
}
