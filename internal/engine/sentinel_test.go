package engine

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/tests/rig"
)

func TestHighestEpochIsBelievedUnlessAMajorityHasALowerOne(t *testing.T) {
	at := func(epoch int) report { return report{epoch: epoch, peers: []string{"b", "c"}} }
	require.EqualValues(t, 3, believe(at(2), []report{at(2), at(3), at(2)}).epoch)
	require.EqualValues(t, 3, believe(at(3), []report{at(2)}).epoch, "from a sentinel that is cut off")
	require.EqualValues(t, 0, believe(at(3), []report{at(0), at(0)}).epoch, "from a group that was set up anew")
}

func TestPrimaryKeepsItsAddressWhileSentinelsSpellItDifferently(t *testing.T) {
	byName := report{primary: "redis-0:6379", received: time.Unix(1, 0)}
	byNumber := report{primary: "10.0.0.1:6379", received: time.Unix(2, 0)}
	require.Equal(t, byName, believe(byName, []report{byName, byNumber}))
	require.Equal(t, byNumber, believe(byName, []report{byNumber}), "when nobody gives the name any more")
	byNumber.epoch++
	require.Equal(t, byNumber, believe(byName, []report{byName, byNumber}), "after a failover")
}

func TestFailoverIsFollowedThroughSentinelsThatTheURLDoesNotName(t *testing.T) {
	t.Parallel()
	group := rig.StartSentinel(t, rig.SentinelOptions{})
	named := group.Sentinels[0]
	e := open(t, Config{URL: "redis+sentinel://" + named.Addr + "?master_name=" + rig.MasterName, Policy: oneReplica, Timeout: DefaultTimeout})
	runEventually(t, e, once("id", "a"))
	named.Kill()
	group.Primary().Kill()
	require.Equal(t, "1", runEventually(t, e, on(readScript, "a")).Text(0))
}

func TestPrimaryIsStillUsedWhenEverySentinelIsDown(t *testing.T) {
	t.Parallel()
	group := rig.StartSentinel(t, rig.SentinelOptions{Replicas: 1, DownAfter: rig.Patience})
	primary, e := group.Primary(), open(t, Config{URL: group.URL()})
	for _, sentinel := range group.Sentinels {
		sentinel.Kill()
	}
	tell(t, primary, "CLIENT", "KILL", "TYPE", "normal")
	run(t, e, on(readScript, "a"))
}
