package ids

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/internal/validate"
)

const (
	alphabet = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	// A take that finds too few codes looks again at this interval while another caller refills, and gives up once
	// several holders of the lock could have died.
	refillPoll     = 20 * time.Millisecond
	refillPatience = 5 * lockTTL
)

var (
	codeLengths = validate.Counts{Min: 2, Max: 32, Default: 8}
	// A take is at most lowWater, so a pool that has too few codes for it always qualifies for a refill.
	takeSizes = validate.Counts{Min: 1, Max: lowWater, Default: 1}
)

// CodeRequest asks for Count codes of Length characters.
type CodeRequest struct {
	Name          string
	Count, Length int
	RequestID     []byte
}

// pool holds the codes of one name and length. Codes of different lengths cannot be equal, so they share nothing.
type pool struct {
	ns     store.Namespace
	scope  store.Scope
	name   string
	length int
}

func (p pool) key(kind store.Kind) string {
	return p.scope.Key(kind, strconv.Itoa(p.length)+":"+p.name)
}

func (p pool) keys() []string { return []string{p.key(poolKind), p.key(madeKind)} }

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
	p := pool{ns, ns.Locate(r.Name), r.Name, r.Length}
	reply, err := m.takeOrRefill(ctx, p, store.Call{
		Script: takeScript, Partition: p.scope.Partition, Keys: p.keys(), Args: []any{r.Count, p.capacity()},
		Receipt: id.Receipt(p.scope, "take-codes", r.Count, r.Length), Work: store.Work{Steps: r.Count / 2, Bytes: r.Count * r.Length},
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
	if err := validate.Name("name", r.Name); err != nil {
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

// takeOrRefill repeats a take until the pool is deep enough for it, or can get no deeper.
func (m *Manager) takeOrRefill(ctx context.Context, p pool, take store.Call) (reply store.Reply, err error) {
	err = m.store.Await(ctx, store.Wait{Timeout: refillPatience}, func(final bool) (next store.Next, err error) {
		first := reply.Status == ""
		if reply, err = m.store.Run(ctx, take); err == nil && first {
			m.observeDepth(reply.Int(0))
		}
		switch {
		case reply.Status != "short":
			return store.Done, err
		case final:
			return store.Done, fmt.Errorf("%w: the pool of codes was not refilled in time", store.ErrOverloaded)
		}
		if refilled, err := m.refill(ctx, p); refilled || err != nil {
			return store.Retry(0), err
		}
		return store.Retry(refillPoll), nil
	})
	return reply, err
}
