package uniques

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/tests/storetest"
)

// addWidely gives each of that many names a member of its own, and one that they all share.
func (c testCounts) addWidely(count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprint(i))
		c.add(names[i], yesterday, "shared", names[i])
	}
	return names
}

func TestAWideCountIsMergedInSlicesAndLeavesNothing(t *testing.T) {
	c := newCounts(t)
	names := c.addWidely(4*mergedPerScript + 1)
	count, err := c.Count(t.Context(), ns, names, []string{yesterday})
	require.NoError(t, err)
	require.Equal(t, 5, storetest.Calls(t, c.node, "pfmerge"))
	require.Empty(t, c.node.Client.Keys(t.Context(), "*unique-scratch*").Val())
	require.Equal(t, c.node.Client.PFCount(t.Context(), c.node.Client.Keys(t.Context(), "*unique-day*").Val()...).Val(), count)
}

func TestTheEmbeddedStoreCountsWidelyToo(t *testing.T) {
	c := testCounts{Manager: New(storetest.Open(t, "")), t: t}
	count, err := c.Count(t.Context(), ns, c.addWidely(mergedPerScript+1), []string{yesterday})
	require.NoError(t, err)
	require.InDelta(t, mergedPerScript+2, count, 2)
}
