// Package insync decides how many replicas must acknowledge an answer, so that no single fault loses it and no single
// fault stops service.
//
// Waiting for every replica loses nothing: whichever is promoted has every acknowledged write, and once promoted it
// acknowledges no more, so the old primary can answer nobody. But one dead replica would then stop all answers. So a
// silent replica is waived, for a few seconds at a time, while the voters confirm that the primary is still theirs. The
// voters are those who promote replicas: the sentinels, or a Cluster's primaries. A primary that has been replaced gets
// neither acknowledgements nor confirmation.
//
// A Shard is a pure state machine. Observations and the time go in, and the required count comes out. It does no I/O,
// reads no clock, and is not safe for concurrent use. Each instance has its own, and shares nothing with the others.
package insync

import (
	"slices"
	"time"
)

const (
	// WaiverLife is how long a waiver lasts, from the start of the probe that earned it. It bounds the time for which two
	// primaries can both answer after a second fault.
	WaiverLife = 6 * time.Second
	// PromotionShows is the longest that an election may take to show, to a majority of voters, as a promotion. Until
	// then only the voter that won it knows. The promise rests on this.
	PromotionShows = 2 * time.Second
	// ForgetAfter is how long every source must report fewer replicas before that is believed. A sentinel that has been
	// reset knows none for a moment, and finds them again within 10 s.
	ForgetAfter = 15 * time.Second

	// Observations that are further apart than this leave a gap, as when this instance was paused.
	longestGap = 2500 * time.Millisecond
)

// Probe is a write to the primary, followed by a WAIT for all its replicas.
type Probe struct {
	// RunID names the primary's process. It changes with a restart.
	RunID        string
	Began, Ended time.Time
	Acks         int
	// Listed is how many replicas the primary says that it has.
	Listed int
}

// Poll is the latest word from each voter that is answering.
type Poll struct {
	// Voters counts all that are known, including those that are silent.
	Voters  int
	Ballots []Ballot
	// Replicas is the most that any of the ballots lists for the shard, including those that are down.
	Replicas int
}

// Ballot is one voter's view of the primary.
type Ballot struct {
	// Veto says that the voter knows of a failover away from the primary, finished or not.
	Veto bool
	// InTouch is zero if the voter has any doubt of the primary. Otherwise the primary has answered it at or after this time.
	InTouch time.Time
}

// Shard is what one instance knows of one primary and its replicas. The zero value knows nothing.
type Shard struct {
	// replicas is the most that the shard has been reported to have. It means nothing until counted is set.
	replicas int
	counted  bool
	// established is the first count, or else the most that have acknowledged one probe.
	established int
	// fewerSince is when every source began to report fewer replicas, or zero.
	fewerSince time.Time

	latest Probe
	// short are the recent probes that got too few acknowledgements, oldest first, with no fall in the count among them.
	short []Probe
	// completeSince is the start of the unbroken run of probes that every replica has acknowledged, or zero.
	completeSince time.Time

	lastPoll time.Time
	// majoritySince is when a majority began to confirm the short probes without a break, or zero.
	majoritySince time.Time

	waiver waiver
}

// waiver lets one primary answer with fewer acknowledgements than it has replicas.
type waiver struct {
	runID string
	acks  int
	began time.Time // when its probe did
}

func (w waiver) covers(runID string, now time.Time) bool {
	// The monotonic clock stands still while a machine is suspended, so the wall clock ends a waiver too.
	age := max(now.Sub(w.began), now.Round(0).Sub(w.began.Round(0)))
	return w.runID != "" && w.runID == runID && age < WaiverLife
}

// Required is how many acknowledgements an answer from the primary with this run id needs now. While known is false,
// nothing may be answered.
func (s *Shard) Required(runID string, now time.Time) (acks int, known bool) {
	if s.waiver.covers(runID, now) {
		return min(s.waiver.acks, s.replicas), s.counted
	}
	return s.replicas, s.counted
}

// Replicas is how many the shard is believed to have, and so how many a probe waits for.
func (s *Shard) Replicas() int { return s.replicas }

// Established leaves out replicas that have joined and have never yet kept up together with the others, such as one that is
// still receiving its data, or one that stands in for a dead one.
func (s *Shard) Established() int { return s.established }

// Waived reports whether answers are being given without some replica.
func (s *Shard) Waived(now time.Time) bool {
	acks, _ := s.Required(s.latest.RunID, now)
	return acks < s.replicas
}

// Whole reports whether the shard can lose any one node. That takes as long as a waiver lasts, so that no other instance
// still has one.
func (s *Shard) Whole(now time.Time) bool {
	return s.counted && !s.completeSince.IsZero() && s.latest.Acks >= s.replicas &&
		now.Sub(s.latest.Ended) < longestGap && s.latest.Ended.Sub(s.completeSince) >= WaiverLife
}

// Probed takes the outcome of a probe. Probes must not overlap.
func (s *Shard) Probed(p Probe) {
	previous := s.latest
	s.latest = p
	s.countAtLeast(max(p.Listed, p.Acks))
	s.established = max(s.established, p.Acks)
	continues := p.RunID == previous.RunID && p.Began.Sub(previous.Ended) < longestGap

	if p.Acks >= s.replicas {
		if !continues || s.completeSince.IsZero() {
			s.completeSince = p.Ended
		}
		s.short, s.majoritySince, s.waiver = nil, time.Time{}, waiver{}
		return
	}
	s.completeSince = time.Time{}
	// A replica that has come back counts at once. One more that has gone silent may have been promoted, so what the
	// voters said before that shows nothing.
	s.waiver.acks = max(s.waiver.acks, p.Acks)
	if !continues || p.Acks < previous.Acks {
		s.short, s.majoritySince = nil, time.Time{}
	}
	s.short = slices.DeleteFunc(s.short, func(old Probe) bool { return p.Ended.Sub(old.Began) >= WaiverLife })
	s.short = append(s.short, p)
}

// Polled takes what the voters say now, and grants, renews or cancels the waiver.
func (s *Shard) Polled(now time.Time, poll Poll) {
	if now.Sub(s.lastPoll) >= longestGap {
		s.majoritySince, s.fewerSince = time.Time{}, time.Time{}
	}
	s.lastPoll = now
	majority := poll.Voters/2 + 1
	s.recount(now, poll, majority)

	if slices.ContainsFunc(poll.Ballots, func(b Ballot) bool { return b.Veto }) {
		s.short, s.majoritySince, s.waiver = nil, time.Time{}, waiver{}
		return
	}
	confirmed, ok := s.confirmedBy(majority, poll.Ballots)
	if !ok {
		s.majoritySince = time.Time{}
		return
	}
	if s.majoritySince.IsZero() {
		s.majoritySince = now
	}
	// A majority in touch with the primary cannot elect a successor, which is enough to renew a waiver. But an election
	// may have been won just before, by a voter that is now out of sight. So a new or a lower count takes every voter, or
	// else a majority for long enough that a promotion would have shown.
	renews := s.waiver.covers(confirmed.RunID, now) && s.waiver.acks <= s.latest.Acks
	_, unanimous := s.confirmedBy(poll.Voters, poll.Ballots)
	if renews || unanimous || now.Sub(s.majoritySince) >= PromotionShows {
		s.waiver = waiver{runID: confirmed.RunID, acks: s.latest.Acks, began: confirmed.Began}
	}
}

// confirmedBy finds the latest short probe after which that many voters have been in touch with the primary.
func (s *Shard) confirmedBy(voters int, ballots []Ballot) (Probe, bool) {
	for _, p := range slices.Backward(s.short) {
		confirming := 0
		for _, b := range ballots {
			if b.InTouch.After(p.Ended) {
				confirming++
			}
		}
		if confirming >= max(voters, 1) {
			return p, true
		}
	}
	return Probe{}, false
}

// recount lets the count of replicas fall only when the voters have forgotten one. A primary that is cut off lists none
// after a while, and must not pass for a shard of one.
func (s *Shard) recount(now time.Time, poll Poll, majority int) {
	reported := max(poll.Replicas, s.latest.Listed, s.latest.Acks)
	s.countAtLeast(reported)
	if !s.counted && len(poll.Ballots) > 0 {
		s.counted, s.established = true, s.replicas
	}
	switch {
	case reported == s.replicas || len(poll.Ballots) < majority:
		s.fewerSince = time.Time{}
	case s.fewerSince.IsZero():
		s.fewerSince = now
	case now.Sub(s.fewerSince) >= ForgetAfter:
		s.replicas, s.established, s.fewerSince = reported, min(s.established, reported), time.Time{}
	}
}

func (s *Shard) countAtLeast(replicas int) {
	if replicas > s.replicas {
		s.replicas, s.completeSince = replicas, time.Time{}
	}
}
