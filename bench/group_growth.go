package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/tenure-dev/tenure/client"
)

// arrivals is how many waiters join at once. Many more would be a burst that the server sheds.
const arrivals = 500

// growthGroup checks that the cost of a call hardly depends on how much there is. A rate at one size over the rate at
// the next is the growth in time.
func growthGroup(o options) group {
	waiters := scenario{id: "waiters", title: "One lock, by the length of its queue", unit: "hand-offs/s"}
	for _, n := range []int{100 / o.shrink, 1000 / o.shrink, 10_000 / o.shrink} {
		waiters.contenders = append(waiters.contenders, sized(n, "waiters", handOffs(n)))
	}
	sessions := scenario{id: "stored", title: "256 callers read sessions, by the number stored", unit: "calls/s", keepServers: true}
	for _, n := range []int{100_000 / o.shrink, 1_000_000 / o.shrink} {
		// With the usual window, a receipt for each session would expire during the runs.
		sessions.contenders = append(sessions.contenders, sized(n, "sessions", through(forgetful.start, readSessions(n))))
	}
	ranks := scenario{id: "ranks", title: "256 callers look up ranks, by the size of the leaderboard", unit: "calls/s", keepServers: true}
	for _, n := range []int{100_000 / o.shrink, 1_000_000 / o.shrink} {
		ranks.contenders = append(ranks.contenders, sized(n, "members", through(forgetful.start, lookUpRanks(n))))
	}
	full := sized(10_000/o.shrink, "waiters", residentMemory(10_000/o.shrink))
	memory := scenario{id: "resident", title: "A server's resident memory", unit: "MB", once: true, contenders: []contender{full}}
	return group{
		// Sessions come last, because their tokens swell this process's heap and so spare it collections.
		scenarios: []scenario{waiters, memory, ranks, sessions},
		goals: slices.Concat(growthGoals(waiters, 1.5), growthGoals(ranks, 2), growthGoals(sessions, 1.5),
			[]goal{{id: "resident_mb", table: memory.id, row: full.name, atMost: 300}}),
	}
}

func sized(n int, things string, start starter) contender {
	return contender{strconv.Itoa(n), "Tenure, " + commas(n) + " " + things, start}
}

func growthGoals(s scenario, atMost float64) []goal {
	var goals []goal
	for i, larger := range s.contenders[1:] {
		goals = append(goals, goal{
			id: s.id + "_growth_to_" + larger.name, table: s.id, row: larger.name, against: []string{s.contenders[i].name},
			measure: timeEach, atMost: atMost,
		})
	}
	return goals
}

// lookUpRanks fills one leaderboard, and reads its members' standings in random order.
func lookUpRanks(members int) job[*client.Client] {
	const board = "board"
	// The step is a prime, so scores are all different, and neighbours in rank were not stored together.
	score := func(i int) int { return i * 611_953 % members }
	return func(ctx context.Context, c *client.Client) (step, error) {
		err := fill(ctx, 0, members, func(ctx context.Context, i int) error {
			_, _, err := c.UpdateScore(ctx, board, subject(i), float64(score(i)), client.ScoreOptions{})
			return err
		})
		return timed(func(ctx context.Context) error {
			i := rand.N(members)
			standing, _, err := c.GetStanding(ctx, board, subject(i))
			if want := int64(members - score(i)); err == nil && standing.Rank != want {
				return fmt.Errorf("the rank is %d, not %d", standing.Rank, want)
			}
			return err
		}), err
	}
}

// handOffs keeps the queue at its length, because each holder joins it again.
func handOffs(waiters int) starter {
	return behindHolder(waiters, func(l *lab, d *load, holder *client.Lease) (sample, error) {
		if err := holder.Unlock(l.ctx); err != nil {
			return sample{}, err
		}
		s, err := d.measure(l)
		// A wait is the queue's length times a hand-off, and the first ones include the time to build the queue.
		s.P50, s.P99, s.Max = 0, 0, 0
		return s, err
	})
}

// residentMemory reports the peak while the waiters are kept alive, and while they are then served.
func residentMemory(waiters int) starter {
	return behindHolder(waiters, func(l *lab, d *load, holder *client.Lease) (sample, error) {
		waiting, waitingErr := peakMegabytes(l, 2*l.duration)
		unlockErr := holder.Unlock(l.ctx)
		moving, movingErr := peakMegabytes(l, l.duration)
		return sample{Value: max(waiting, moving)}, errors.Join(waitingErr, unlockErr, movingErr, d.stop())
	})
}

func peakMegabytes(l *lab, period time.Duration) (float64, error) {
	var peak float64
	for end := time.Now().Add(period); time.Now().Before(end); {
		now, err := l.serverMegabytes()
		if err := errors.Join(err, sleep(l.ctx, 20*time.Millisecond)); err != nil {
			return 0, err
		}
		peak = max(peak, now)
	}
	return peak, nil
}

// behindHolder takes the hot lock, and calls measure once all the waiters are in its queue.
func behindHolder(waiters int, measure func(*lab, *load, *client.Lease) (sample, error)) starter {
	return func(l *lab) (trial, error) {
		c, err := deployment{}.start(l)
		if err != nil {
			return nil, err
		}
		holder, err := c.Lock(l.ctx, hotLock, client.LockOptions{})
		if err != nil {
			return nil, err
		}
		d := newLoad(l.ctx)
		l.onClose(func() { d.cancel(nil) })
		return func() (sample, error) { return measure(l, d, holder) }, enqueue(l, c, d, waiters)
	}
}

func enqueue(l *lab, c *client.Client, d *load, waiters int) error {
	steps, err := rivals(sdkLocker(c), waiters, runtime.Gosched)
	if err != nil {
		return err
	}
	queued := 0
	for some := range slices.Chunk(steps, arrivals) {
		d.add(some)
		queued += len(some)
		err := l.await(fmt.Sprint(queued, " waiters"), func() (bool, error) {
			if d.stopping.Load() {
				d.cancel(nil)
				return false, d.stop()
			}
			state, err := c.GetLock(l.ctx, hotLock)
			return state.Waiters == queued, err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
