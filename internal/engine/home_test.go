package engine

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/internal/store"
)

// lateDirectory names the old primary in so many answers, and the new one from then on.
type lateDirectory struct {
	fixedAddress
	staleAnswers int
}

func (d *lateDirectory) primary(context.Context, string) (string, error) {
	if d.staleAnswers--; d.staleAnswers >= 0 {
		return "old", nil
	}
	return "new", nil
}

func TestNewPrimaryChecksItsPredecessorsMarkerWheneverTheDirectoryHearsOfIt(t *testing.T) {
	for name, remembered := range map[string]map[store.Partition]mark{"remembered": {7: {}}, "first": {}} {
		var want store.Partition
		for p := range remembered {
			want = p
		}
		for stale := range store.Partitions + 4 {
			e := &Engine{topology: Cluster, directory: &lateDirectory{staleAnswers: stale}}
			e.marks.byPartition = remembered
			n := &node{engine: e, address: "new", life: t.Context()}
			n.homePartition.Store(noHome)
			home, ok := n.home()
			if !ok {
				home, ok = n.home()
			}
			require.True(t, ok)
			require.Equal(t, want, home, "the %s marker, after %d stale answers", name, stale)
		}
	}
}
