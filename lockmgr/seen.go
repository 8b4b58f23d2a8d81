package lockmgr

import (
	"hash/maphash"
	"sync"
	"time"
)

// The table has this many buckets of this many leases, and takes 4 MiB when it is full.
const seenBuckets, leasesPerBucket = 1 << 15, 4

// seenLeases are the leases that this instance has lately granted or renewed, for losses.go. Many end elsewhere or never
// come back, so the table has a fixed size, and a full bucket forgets the lease that was due first. Nothing but a metric
// depends on it.
type seenLeases struct {
	seed  maphash.Seed
	start time.Time

	mu      sync.Mutex
	buckets *[seenBuckets][leasesPerBucket]seenLease
}

type seenLease struct {
	hash uint64 // 0 if the entry is empty
	// A holder that has not renewed by due, which counts from start, is late. The lease then has margin left, which is a
	// fifth of its TTL. An SDK gives up when a tenth is left by its own clock.
	due, margin time.Duration
	renewing    bool // a renewal has come since the last that succeeded
	lost        bool
}

func newSeenLeases() *seenLeases {
	return &seenLeases{seed: maphash.MakeSeed(), start: time.Now(), buckets: new([seenBuckets][leasesPerBucket]seenLease)}
}

// edit calls change with a lease's entry. If there is none, it makes one if add is set, and otherwise does nothing.
func (s *seenLeases) edit(l lock, id string, add bool, change func(*seenLease)) {
	hash := maphash.Comparable(s.seed, [2]string{l.key, id}) | 1<<63
	s.mu.Lock()
	defer s.mu.Unlock()
	bucket := &s.buckets[hash%seenBuckets]
	oldest := &bucket[0]
	for i := range bucket {
		if bucket[i].hash == hash {
			change(&bucket[i])
			return
		}
		if bucket[i].due < oldest.due {
			oldest = &bucket[i]
		}
	}
	if add {
		*oldest = seenLease{hash: hash, due: time.Since(s.start)}
		change(oldest)
	}
}

// live records a lease that lasts for ttl from a time.
func (s *seenLeases) live(l lock, id string, from time.Time, ttl time.Duration) {
	s.edit(l, id, true, func(e *seenLease) {
		*e = seenLease{hash: e.hash, due: from.Sub(s.start) + ttl - ttl/5, margin: ttl / 5}
	})
}

// revoked records a lease that Redis still has, whether or not this instance has seen it before.
func (s *seenLeases) revoked(l lock, id string) { s.edit(l, id, true, func(*seenLease) {}) }

func (s *seenLeases) renewing(l lock, id string) {
	s.edit(l, id, false, func(e *seenLease) { e.renewing = true })
}

// releasing returns a lease whose holder is late, and forgets any other.
func (s *seenLeases) releasing(l lock, id string) (lease seenLease, late bool) {
	s.edit(l, id, false, func(e *seenLease) {
		if lease, late = *e, time.Since(s.start) >= e.due; !late {
			*e = seenLease{}
		}
	})
	return lease, late
}

func (s *seenLeases) forget(l lock, id string) {
	s.edit(l, id, false, func(e *seenLease) { *e = seenLease{} })
}

// lose reports whether the lease has been seen live, and has not been lost before.
func (s *seenLeases) lose(l lock, id string) (first bool) {
	s.edit(l, id, false, func(e *seenLease) { first, e.lost = !e.lost, true })
	return first
}
