package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/go-redis/redis_rate/v10"
	"github.com/redis/go-redis/v9"

	"github.com/tenure-dev/tenure/client"
)

// No run can use up this allowance, so every call is allowed and writes. For Tenure that is the dearer answer.
const limitedUsers, callsPerDay = 1000, 1_000_000

var errLimited = errors.New("a call was refused, though its allowance cannot have run out")

// limiterGroup sets the token bucket beside a library that runs the same algorithm on Redis directly.
func limiterGroup() group {
	return group{
		scenarios: []scenario{{
			id: "limiter", title: "256 callers pass the rate limits of 1,000 users", unit: "calls/s",
			contenders: []contender{
				{"tenure", "Tenure: Allow", throughSDK(passLimits)},
				{"redis-rate", "redis_rate", through(startGoRedis, passBareLimits)},
			},
		}},
		goals: []goal{{id: "limiter_vs_redis_rate", table: "limiter", row: "tenure", against: []string{"redis-rate"}, atLeast: 1}},
	}
}

func startGoRedis(l *lab) (*redis.Client, error) {
	addr, err := l.startRedis(unsynced)
	if err != nil {
		return nil, err
	}
	return l.goRedis(addr), nil
}

func passLimits(_ context.Context, c *client.Client) (step, error) {
	limit := client.RateLimit{Limit: callsPerDay, Period: 24 * time.Hour}
	return limitedStep(func(ctx context.Context, user string) (bool, error) {
		decision, err := c.Allow(ctx, user, limit)
		return decision.Allowed, err
	}), nil
}

func passBareLimits(_ context.Context, c *redis.Client) (step, error) {
	limiter, limit := redis_rate.NewLimiter(c), redis_rate.Limit{Rate: callsPerDay, Burst: callsPerDay, Period: 24 * time.Hour}
	return limitedStep(func(ctx context.Context, user string) (bool, error) {
		result, err := limiter.Allow(ctx, user, limit)
		return err == nil && result.Allowed == 1, err
	}), nil
}

func limitedStep(allow func(ctx context.Context, user string) (bool, error)) step {
	return timed(func(ctx context.Context) error {
		allowed, err := allow(ctx, subject(rand.N(limitedUsers)))
		if err == nil && !allowed {
			return errLimited
		}
		return err
	})
}
