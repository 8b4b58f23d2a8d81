package counters

import (
	"context"
	"fmt"
	"hash/crc32"
	"math"
	"strconv"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/internal/validate"
)

// The number of shards is part of the stored format. Each holds its share of int64, so their sum always fits.
const (
	shards   = 16
	shardMin = int64(math.MinInt64 / shards)
	shardMax = int64(math.MaxInt64 / shards)
)

func locateShard(ns store.Namespace, name string, number int) location {
	return locate(ns, shardKind, strconv.Itoa(number)+":"+name)
}

// AddSharded adds to one shard. The request id picks it, so that a repeat finds its receipt.
func (m *Manager) AddSharded(ctx context.Context, ns store.Namespace, name string, delta int64, requestID []byte) error {
	request, err := checkWrite(name, requestID)
	if err != nil {
		return err
	}
	at := locateShard(ns, name, int(crc32.ChecksumIEEE([]byte(request))%shards))
	reply, err := m.store.Run(ctx, at.write(addScript, "add", request, delta, shardMin, shardMax, false, 0))
	if err == nil && reply.Status == "refused" {
		return fmt.Errorf("%w: a shard holds %d to %d", ErrOverflow, shardMin, shardMax)
	}
	return err
}

// GetSharded sums the shards.
func (m *Manager) GetSharded(ctx context.Context, ns store.Namespace, name string) (sum int64, err error) {
	if err := validate.Name("name", name); err != nil {
		return 0, err
	}
	locations := make([]location, shards)
	for i := range locations {
		locations[i] = locateShard(ns, name, i)
	}
	values, err := m.values(ctx, locations)
	for _, value := range values {
		sum += value
	}
	return sum, err
}

// ResetSharded reads and deletes each shard in turn. Each leaves a receipt, so a repeat finishes the work and gives the
// whole sum.
func (m *Manager) ResetSharded(ctx context.Context, ns store.Namespace, name string, requestID []byte) (sum int64, err error) {
	request, err := checkWrite(name, requestID)
	if err != nil {
		return 0, err
	}
	for i := range shards {
		value, err := m.reset(ctx, locateShard(ns, name, i), resetScript, request)
		if i > 0 {
			err = store.Midway(err)
		}
		if err != nil {
			return 0, err
		}
		sum += value
	}
	return sum, nil
}
