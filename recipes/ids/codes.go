package ids

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/tenure-dev/tenure/internal/store"
)

const (
	alphabet = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	// A take that finds too few codes looks again at this interval while another caller refills, and gives up once
	// several holders of the lock could have died.
	refillPoll     = 20 * time.Millisecond
	refillPatience = 5 * lockTTL
)

var (
	codeLengths = store.Counts{Min: 2, Max: 32, Default: 8}
	// A pool that is too shallow for a take is low, so that a refill adds to it.
	takeSizes = store.Counts{Min: 1, Max: lowWater, Default: 1}
)

// CodeRequest asks for Count codes of Length characters.
type CodeRequest struct {
	Name          string
	Count, Length int
	RequestID     []byte
}

// pool holds the codes of one name and length. Codes of different lengths cannot be equal, so they share nothing.
type pool struct {
	scope  store.Scope
	name   string
	length int
}

func (p pool) key(kind string) string { return p.scope.Key(kind, strconv.Itoa(p.length)+":"+p.name) }

func (p pool) keys() []string { return []string{p.key("id-pool"), p.key("id-made")} }

// capacity is half of the code space, so that a random candidate is new more often than not, or all that a set holds.
func (p pool) capacity() int64 {
	return int64(min(math.Pow(float64(len(alphabet)), float64(p.length))/2, math.MaxUint32))
}

// Take issues codes: as many as were asked for, or fewer if they are the pool's last.
func (m *Manager) Take(ctx context.Context, ns store.Namespace, r CodeRequest) ([]string, error) {
	id, err := r.check()
	if err != nil {
		return nil, err
	}
	p := pool{ns.Locate(r.Name), r.Name, r.Length}
	reply, err := m.draw(ctx, p, store.Call{
		Script: takeScript, Partition: p.scope.Partition, Keys: p.keys(), Args: []any{r.Count, p.capacity()},
		Receipt: id.Receipt(p.scope, "take-codes", r.Count, r.Length),
	})
	if err != nil {
		return nil, err
	}
	if reply.Status == "exhausted" {
		return nil, fmt.Errorf("%w: the space of %d-character codes is nearly exhausted, with %d issued; use a greater length",
			ErrExhausted, p.length, p.capacity())
	}
	if reply.Int(0)-int64(r.Count) < lowWater {
		m.refillSoon(p)
	}
	var codes []string
	for joined := reply.Text(1); joined != ""; joined = joined[p.length:] {
		codes = append(codes, joined[:p.length])
	}
	return codes, nil
}

// check also applies the defaults.
func (r *CodeRequest) check() (id store.RequestID, err error) {
	if err := store.CheckName("name", r.Name); err != nil {
		return "", err
	}
	if r.Count, err = takeSizes.Check("count", r.Count); err != nil {
		return "", err
	}
	if r.Length, err = codeLengths.Check("length", r.Length); err != nil {
		return "", err
	}
	return store.ParseRequestID(r.RequestID)
}

// draw repeats a take until the pool is deep enough for it, or can get no deeper.
func (m *Manager) draw(ctx context.Context, p pool, take store.Call) (store.Reply, error) {
	start := time.Now()
	reply, err := m.store.Run(ctx, take)
	if err == nil {
		m.observeDepth(reply.Int(0))
	}
	for ; err == nil && reply.Status == "short"; reply, err = m.store.Run(ctx, take) {
		refilled, err := m.refill(ctx, p)
		if err != nil {
			return store.Reply{}, err
		}
		if refilled {
			continue
		}
		if time.Since(start) > refillPatience {
			return store.Reply{}, fmt.Errorf("%w: the pool of codes was not refilled in time", store.ErrOverloaded)
		}
		select {
		case <-time.After(refillPoll):
		case <-ctx.Done():
			return store.Reply{}, ctx.Err()
		}
	}
	return reply, err
}
