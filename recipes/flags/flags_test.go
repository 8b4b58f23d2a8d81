package flags

import (
	"io"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/internal/fair"
	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/storetest"
)

const ns = storetest.Namespace

var requestID = []byte("one request, sent twice")

func start(t *testing.T) (*Manager, *rig.Redis) {
	t.Parallel()
	s, node := storetest.Start(t)
	return New(s), node
}

func set(t *testing.T, m *Manager, name string, basisPoints int, requestID []byte) Flag {
	flag, err := m.Set(t.Context(), ns, name, basisPoints, requestID)
	require.NoError(t, err)
	return flag
}

func list(t *testing.T, m *Manager, prefix string) []Flag {
	flags, err := m.List(t.Context(), ns, prefix)
	require.NoError(t, err)
	return flags
}

func TestRaisingAFlagsShareKeepsTheSubjectsThatItHad(t *testing.T) {
	m, _ := start(t)
	subjectsAt := func(basisPoints int) (enabled []int) {
		set(t, m, "f", basisPoints, nil)
		for subject := range 50 {
			_, on, err := m.Get(t.Context(), ns, "f", strconv.Itoa(subject))
			require.NoError(t, err)
			if on {
				enabled = append(enabled, subject)
			}
		}
		return enabled
	}
	require.Empty(t, subjectsAt(0))
	few, many := subjectsAt(2500), subjectsAt(7500)
	require.NotEmpty(t, few)
	require.Greater(t, len(many), len(few))
	require.Subset(t, many, few)
	require.Len(t, subjectsAt(10_000), 50)
}

func TestALateRepeatOfASetDoesNotUndoANewerOne(t *testing.T) {
	m, _ := start(t)
	on := set(t, m, "f", 10_000, requestID)
	off := set(t, m, "f", 0, nil)
	require.Equal(t, on, set(t, m, "f", 10_000, requestID))
	require.Equal(t, []Flag{off}, list(t, m, ""))
}

func TestListGivesTheFlagsWithAPrefixInOrder(t *testing.T) {
	m, _ := start(t)
	b, a := set(t, m, "ui/b", 1, nil), set(t, m, "ui/a", 2, nil)
	set(t, m, "api", 3, nil)
	require.Equal(t, []Flag{a, b}, list(t, m, "ui/"))
}

func TestDeletingTheLastFlagLeavesNoRecord(t *testing.T) {
	m, node := start(t)
	set(t, m, "f", 1, nil)
	deleted, err := m.Delete(t.Context(), ns, "f", nil)
	require.NoError(t, err)
	require.True(t, deleted)
	_, _, err = m.Get(t.Context(), ns, "f", "")
	require.ErrorIs(t, err, ErrNotFound)
	require.Zero(t, node.Client.Exists(t.Context(), flagScope(ns).Key(flagsKind, "all")).Val())
}

func TestAtTheLimitFlagsCanBeChangedButNotAdded(t *testing.T) {
	m, node := start(t)
	stored := map[string]any{}
	for i := range maxFlags - 2 {
		stored[strconv.Itoa(i)] = "0:0"
	}
	set(t, m, "first", 0, nil)
	require.NoError(t, node.Client.HSet(t.Context(), flagScope(ns).Key(flagsKind, "all"), stored).Err())
	set(t, m, "last", 0, nil)
	_, err := m.Set(t.Context(), ns, "one too many", 0, nil)
	require.ErrorIs(t, err, store.ErrLimit)
	set(t, m, "first", 1, nil)
}

func TestAWatcherGetsAllFlagsAndThenEachChange(t *testing.T) {
	m, _ := start(t)
	want, changes := set(t, m, "f", 0, nil), 0
	err := m.Watch(t.Context(), ns, func(flags *store.Snapshot[Flags]) error {
		require.Equal(t, []Flag{want}, flags.State.All)
		if changes++; changes > 1 {
			return io.EOF
		}
		want = set(t, m, "f", 10_000, nil)
		return nil
	}, nil)
	require.ErrorIs(t, err, io.EOF)
}

func TestAFlagCanBeSetWhenRedisIsFull(t *testing.T) {
	m, node := start(t)
	require.NoError(t, node.Client.ConfigSet(t.Context(), "maxmemory", "1").Err())
	flag := set(t, m, "kill switch", 10_000, nil)
	require.Equal(t, []Flag{flag}, list(t, m, ""))
}

func TestFlagChangesOnAFullRedisLeaveOnlySoManyReceipts(t *testing.T) {
	m, node := start(t)
	require.NoError(t, node.Client.ConfigSet(t.Context(), "maxmemory", "1").Err())
	set(t, m, "f", 10_000, requestID)
	off := set(t, m, "f", 0, nil)
	set(t, m, "f", 10_000, requestID)
	require.Equal(t, []Flag{off}, list(t, m, ""), "a late repeat undoes nothing")

	require.NoError(t, node.Client.ConfigSet(t.Context(), "maxmemory", "0").Err())
	require.NoError(t, node.Client.Set(t.Context(), flagScope(ns).Key(receiptsKind, ""), 1000, 0).Err())
	require.NoError(t, node.Client.ConfigSet(t.Context(), "maxmemory", "1").Err())
	before := len(node.Records())
	on := set(t, m, "f", 10_000, nil)
	require.Equal(t, []Flag{on}, list(t, m, ""))
	require.LessOrEqual(t, len(node.Records()), before)
}

func TestOneChangeIsReadOnceForTwoThousandWatchers(t *testing.T) {
	const watchers = 2000
	m, node := start(t)
	snapshots := make(chan *store.Snapshot[Flags], 2*watchers)
	for range watchers {
		go func() {
			_ = m.Watch(t.Context(), ns, func(s *store.Snapshot[Flags]) error {
				snapshots <- s
				return nil
			}, nil)
		}()
	}
	for range watchers {
		require.Empty(t, (<-snapshots).State.All)
	}
	want := []Flag{set(t, m, "f", 1, nil)}
	for range watchers {
		require.Equal(t, want, (<-snapshots).State.All)
	}
	require.Equal(t, 2, storetest.Calls(t, node, "hgetall"))
}

func TestAChangeReachesTheWatchersOfANamespaceThatHasUsedUpItsMemory(t *testing.T) {
	m, _ := start(t)
	const share, many = 1 << 20, 100 // So many flags make a large reply.
	memory, caller := fair.NewBudget(share), &store.Caller{Context: t.Context(), Namespace: ns}
	caller.Memory.Open(memory, string(ns))
	for i := range many {
		set(t, m, strconv.Itoa(i), 0, nil)
	}
	err := m.Watch(caller, ns, func(flags *store.Snapshot[Flags]) error {
		if len(flags.State.All) > many {
			return io.EOF
		}
		memory.Force(string(ns), share)
		set(t, m, "kill switch", 10_000, nil)
		return nil
	}, nil)
	require.ErrorIs(t, err, io.EOF)
}
