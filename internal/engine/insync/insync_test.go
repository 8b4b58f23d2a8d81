package insync

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// story tells a Shard of two replicas and three voters what happens, a step at a time.
type story struct {
	*testing.T
	Shard
	now   time.Time
	runID string
}

func newStory(t *testing.T) *story {
	s := &story{T: t, now: time.Unix(1e9, 0), runID: "first"}
	s.poll(3)
	s.probe(2)
	return s
}

func (s *story) probe(acks int) {
	began := s.now
	s.now = s.now.Add(250 * time.Millisecond)
	s.Probed(Probe{RunID: s.runID, Began: began, Ended: s.now, Acks: acks, Listed: acks})
}

// poll hears from that many voters, all just in touch with the primary, and from any others that are given.
func (s *story) poll(confirming int, others ...Ballot) {
	s.now = s.now.Add(250 * time.Millisecond)
	for range confirming {
		others = append(others, Ballot{InTouch: s.now})
	}
	s.Polled(s.now, Poll{Voters: 3, Replicas: 2, Ballots: others})
}

func (s *story) goOn(d time.Duration, acks, confirming int) {
	for end := s.now.Add(d); s.now.Before(end); {
		s.probe(acks)
		s.poll(confirming)
	}
}

func (s *story) needs(want int) {
	s.Helper()
	acks, known := s.Required(s.runID, s.now)
	require.True(s, known)
	require.Equal(s, want, acks)
}

func TestNothingIsAnsweredUntilAVoterHasReported(t *testing.T) {
	var s Shard
	s.Probed(Probe{RunID: "a", Acks: 1, Listed: 1})
	s.Polled(time.Unix(1, 0), Poll{Voters: 3})
	_, known := s.Required("a", time.Unix(1, 0))
	require.False(t, known)
}

func TestAllVotersWaiveASilentReplicaAtOnce(t *testing.T) {
	s := newStory(t)
	s.probe(1)
	s.needs(2)
	s.poll(3)
	s.needs(1)
	require.True(t, s.Waived(s.now))
}

func TestWhatAVoterHeardBeforeTheProbeEndedIsNoEvidence(t *testing.T) {
	s := newStory(t)
	s.probe(1)
	stale := Ballot{InTouch: s.now}
	s.poll(0, stale, stale, stale)
	s.needs(2)
}

func TestMajorityWaivesOnlyAfterAPromotionWouldHaveShown(t *testing.T) {
	s := newStory(t)
	s.goOn(PromotionShows, 1, 2)
	s.needs(2)
	s.goOn(time.Millisecond, 1, 2)
	s.needs(1)
}

func TestBreakInTheMajorityStartsTheWaitAgain(t *testing.T) {
	for name, interrupt := range map[string]func(*story){
		"a voter falls silent":   func(s *story) { s.poll(1) },
		"the instance is paused": func(s *story) { s.now = s.now.Add(longestGap) },
		"the primary restarts":   func(s *story) { s.runID = "second" },
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t)
			s.goOn(PromotionShows, 1, 2)
			interrupt(s)
			s.goOn(PromotionShows, 1, 2)
			s.needs(2)
		})
	}
}

func TestMajorityRenewsAWaiverButDoesNotLowerIt(t *testing.T) {
	s := newStory(t)
	s.goOn(time.Millisecond, 1, 3)
	s.goOn(3*WaiverLife, 1, 2)
	s.needs(1)
	s.goOn(PromotionShows, 0, 2)
	s.needs(1)
}

func TestWaiverEndsSixSecondsAfterItsProbeBegan(t *testing.T) {
	s := newStory(t)
	began := s.now
	s.goOn(time.Millisecond, 1, 3)
	s.goOn(3*time.Second, 1, 1)
	s.now = began.Add(6*time.Second - 1)
	s.needs(1)
	s.now = s.now.Add(1)
	s.needs(2)
}

func TestOneVetoCancelsAWaiver(t *testing.T) {
	s := newStory(t)
	s.goOn(time.Minute, 1, 3)
	s.poll(2, Ballot{Veto: true})
	s.needs(2)
}

func TestWaiverIsForOneRunOfThePrimary(t *testing.T) {
	s := newStory(t)
	s.goOn(time.Second, 1, 3)
	s.runID = "second"
	s.needs(2)
}

func TestReplicaThatReturnsCountsAtOnce(t *testing.T) {
	s := newStory(t)
	s.goOn(time.Second, 0, 3)
	s.probe(1)
	s.needs(1)
	s.probe(2)
	s.needs(2)
}

func TestShardIsWholeOnceEveryWaiverHasEnded(t *testing.T) {
	s := newStory(t)
	s.goOn(time.Second, 1, 3)
	s.goOn(WaiverLife, 2, 3)
	require.False(t, s.Whole(s.now))
	s.probe(2)
	require.True(t, s.Whole(s.now))
	require.False(t, s.Whole(s.now.Add(longestGap)), "when probes have stopped")
	s.probe(1)
	require.False(t, s.Whole(s.now))
}

func TestCountOfReplicasFallsOnlyWhenAMajorityHasForgottenOne(t *testing.T) {
	report := func(s *story, voters int, d time.Duration) {
		for end := s.now.Add(d); s.now.Before(end); {
			s.probe(1)
			s.Polled(s.now, Poll{Voters: 3, Replicas: 1, Ballots: make([]Ballot, voters)})
		}
	}
	s := newStory(t)
	s.goOn(time.Hour, 0, 1)
	require.Equal(t, 2, s.Replicas(), "when the primary lists none")
	report(s, 1, time.Hour)
	report(s, 2, ForgetAfter)
	require.Equal(t, 2, s.Replicas())
	report(s, 2, time.Millisecond)
	require.Equal(t, 1, s.Replicas())
}

func TestReplicaThatOnlyThePrimaryKnowsIsCounted(t *testing.T) {
	s := newStory(t)
	s.Probed(Probe{RunID: s.runID, Began: s.now, Ended: s.now, Acks: 2, Listed: 3})
	s.needs(3)
}

func TestReplicaThatJoinsIsEstablishedOnceAllKeepUp(t *testing.T) {
	s := newStory(t)
	s.Probed(Probe{RunID: s.runID, Began: s.now, Ended: s.now, Acks: 2, Listed: 3})
	require.Equal(t, 2, s.Established())
	s.probe(3)
	require.Equal(t, 3, s.Established())
}
