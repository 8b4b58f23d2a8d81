package history_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tenure-dev/tenure/tests/faults/history"
)

var register = history.Spec{Model: history.NewModel(
	func(calls []history.Call) []history.Call { return calls },
	func(value string, c history.Call) (bool, string) {
		if c.Op == "write" {
			return true, c.Value
		}
		return c.Value == value, value
	})}

func call(op, value string, start history.Time, outcome history.Outcome) history.Call {
	return history.Call{Key: "k", Op: op, Value: value, Start: start, End: start + 1, Deadline: start + 2, Outcome: outcome}
}

var staleRead = []history.Call{call("write", "a", 10, history.OK), call("read", "", 20, history.OK)}

func only(t *testing.T, promise string, calls ...history.Call) history.Violation {
	t.Helper()
	violations := register.Check(calls)
	require.Len(t, violations, 1)
	require.Equal(t, promise, violations[0].Promise.Name)
	return violations[0]
}

func TestALostReplyMayTakeEffectLateOrNeverButNotEarly(t *testing.T) {
	lost, before := call("write", "a", 10, history.Unknown), call("read", "", 20, history.OK)
	require.Empty(t, register.Check([]history.Call{lost, before}))
	require.Empty(t, register.Check([]history.Call{lost, before, call("read", "a", 30, history.OK)}))
	only(t, history.Linearizable, call("read", "a", 0, history.OK), lost)
	only(t, history.Linearizable, lost, call("read", "a", 15, history.OK), before)
}

func TestKeysAreCheckedApart(t *testing.T) {
	only(t, history.Linearizable, staleRead...)
	elsewhere := staleRead[1]
	elsewhere.Key = "other"
	require.Empty(t, register.Check([]history.Call{staleRead[0], elsewhere}))
}

func TestALateCallIsExcusedOnlyForTheTimeItsProcessStoodStill(t *testing.T) {
	late := call("write", "a", 0, history.Unknown)
	late.End, late.Stalled = late.Deadline.Add(5*time.Second), 3*time.Second
	only(t, history.EndsByDeadline, late)
	late.Stalled = 5 * time.Second
	require.Empty(t, register.Check([]history.Call{late}))
}

func TestOnlyForgettingWhileTheKeyWasInUseIsAnExcuse(t *testing.T) {
	stale := only(t, history.Linearizable, staleRead...)
	require.True(t, stale.Excused([]history.Fault{{Start: 12, End: 15, Forgets: true}}))
	require.False(t, stale.Excused([]history.Fault{
		{Start: 12, End: 15}, {Start: 0, End: 9, Forgets: true}, {Start: 22, End: 30, Forgets: true},
	}))
	internal := only(t, history.KnownErrors, call("write", "a", 10, history.Unexpected))
	require.False(t, internal.Excused([]history.Fault{{Start: 0, End: 30, Forgets: true}}))
}

func TestASavedViolationHasItsCallsAndAPicture(t *testing.T) {
	path := filepath.Join(t.TempDir(), "stale")
	require.NoError(t, only(t, history.Linearizable, staleRead...).Save(path, []history.Fault{{Name: "primary killed", Start: 12, End: 15}}))

	lines, err := os.ReadFile(path + ".jsonl")
	require.NoError(t, err)
	calls, err := history.NewReader(bytes.NewReader(lines)).Read()
	require.NoError(t, err)
	require.Equal(t, staleRead, calls)

	page, err := os.ReadFile(path + ".html")
	require.NoError(t, err)
	for _, text := range []string{"write a: ok", "primary killed", history.Linearizable} {
		require.Contains(t, string(page), text)
	}
}

func TestReaderWaitsForTheRestOfALine(t *testing.T) {
	var line, file bytes.Buffer
	require.NoError(t, history.Write(&line, staleRead[0]))
	reader := history.NewReader(&file)

	file.Write(line.Next(10))
	calls, err := reader.Read()
	require.NoError(t, err)
	require.Empty(t, calls)

	file.Write(line.Bytes())
	calls, err = reader.Read()
	require.NoError(t, err)
	require.Equal(t, staleRead[:1], calls)
}

func TestNowIsTheMachinesMonotonicClock(t *testing.T) {
	var before, after unix.Timespec
	require.NoError(t, unix.ClockGettime(unix.CLOCK_MONOTONIC, &before))
	now := int64(history.Now())
	require.NoError(t, unix.ClockGettime(unix.CLOCK_MONOTONIC, &after))
	const tolerance = int64(10 * time.Microsecond)
	require.GreaterOrEqual(t, now, before.Nano()-tolerance)
	require.LessOrEqual(t, now, after.Nano()+tolerance)
}
