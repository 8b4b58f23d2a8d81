package faults

import (
	"cmp"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// plan is the size of a run. The seed fixes the faults, their order and the clients' choices, but not their timing.
type plan struct {
	seed uint64
	// calls and faults are the least for all configurations together. Both are zero in the short run.
	calls, faults int
	// interval is the time between two rounds of one client.
	interval time.Duration
	// burst, if set, is how many rounds start together.
	burst int
}

func readPlan(t *testing.T) plan {
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("TENURE_FAULTS_SEED"), "1"), 10, 64)
	require.NoError(t, err, "TENURE_FAULTS_SEED must be a whole number")
	long, err := strconv.ParseFloat(cmp.Or(os.Getenv("TENURE_FAULTS_LONG"), "0"), 64)
	require.True(t, err == nil && long >= 0 && long <= 100, "TENURE_FAULTS_LONG must be a number of millions of calls, up to 100")
	if long == 0 {
		return plan{seed: seed, interval: 100 * time.Millisecond}
	}
	return plan{seed: seed, calls: int(long * 1_000_000), faults: int(math.Ceil(long * 200)), interval: 14 * time.Millisecond}
}

func (p plan) rand(name string) *rand.Rand {
	return rand.New(rand.NewPCG(p.seed, uint64(crc32.ChecksumIEEE([]byte(name)))))
}

// lap returns the faults that a configuration meets at least once. The short run deals the common ones out among the
// configurations, so that each strikes two of them.
func (p plan) lap(index int) []fault {
	c := configurations[index]
	faults := slices.Concat(c.survives, c.forgets)
	hands := uint64(len(configurations) / 2)
	for i, f := range commonFaults {
		if p.calls > 0 || (p.seed+uint64(i))%hands == uint64(index)%hands {
			faults = append(faults, f)
		}
	}
	return faults
}

// met reports whether one configuration has done its share.
func (p plan) met(calls, faults int) bool {
	return calls*len(configurations) >= p.calls && faults*len(configurations) >= p.faults
}
