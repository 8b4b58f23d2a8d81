package worst

import (
	"fmt"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/suite"
)

const maxOnline = 100_000

func heartbeat(i int) proto.Message {
	return &pb.SendHeartbeatRequest{Name: name, Member: long(i % maxOnline), Ttl: day}
}

// afterMassExpiry leaves one member online, beside 99,999 that expired together.
func afterMassExpiry(requests Requests) func(*Site) Requests {
	return func(s *Site) Requests {
		s.Do(1, always(&pb.SendHeartbeatRequest{Name: "g", Member: "~last", Ttl: day}))
		// The first tenth shows how long all will take, and is then sent again with the common expiry.
		count, began := s.upTo(maxOnline-1), time.Now()
		s.Do(count/10, func(i int) proto.Message {
			return &pb.SendHeartbeatRequest{Name: "g", Member: strconv.Itoa(i), Ttl: day}
		})
		expiry := time.Now().Add(11 * time.Since(began))
		s.Do(count, func(i int) proto.Message {
			return &pb.SendHeartbeatRequest{Name: "g", Member: strconv.Itoa(i), Ttl: until(expiry)}
		})
		suite.Outwait(time.Now().Add(until(expiry).AsDuration() + shortestTTL))
		return requests
	}
}

// The calls that find one member take time by the logarithm of the group's size, so a tenth of a full group serves them.
var presenceCases = []Case{
	{Method: "SendHeartbeat", Input: "10,000 members", Prepare: after(10_000, heartbeat, heartbeat)},
	{Method: "EndPresence", Input: "10,000 members", Spends: true, Reply: 1,
		Prepare: after(10_000, heartbeat, func(i int) proto.Message { return &pb.EndPresenceRequest{Name: name, Member: long(i)} })},
	{Method: "GetPresence", Input: "10,000 members", Reply: 1, Prepare: after(10_000, heartbeat, always(&pb.GetPresenceRequest{Name: name, Member: name}))},
	{Method: "GetPresenceCount", Input: "10,000 members", Reply: 1, Prepare: after(10_000, heartbeat, always(&pb.GetPresenceCountRequest{Name: name}))},
	{Method: "ListPresence", Input: "a page of 1,000", Reply: 100 * kib,
		Prepare: after(10_000, heartbeat, always(&pb.ListPresenceRequest{Name: name, Prefix: padding, PageSize: 1000}))},
	{Method: "ListPresence", Input: "99,999 members that expired together", Spends: true,
		Prepare: afterMassExpiry(always(&pb.ListPresenceRequest{Name: "g", PageSize: 1000}))},
}

// All scores are equal, so that Redis has to compare the members' names.
func updateScore(i int) proto.Message {
	return &pb.UpdateScoreRequest{Name: name, Member: long(i), Score: 1}
}

func onBoard(requests Requests) func(*Site) Requests { return after(10_000, updateScore, requests) }

var leaderboardCases = []Case{
	{Method: "UpdateScore", Input: "10,000 members", Reply: 1, Prepare: onBoard(func(i int) proto.Message {
		return &pb.UpdateScoreRequest{Name: name, Member: long(i % 10_000), Score: 1, Mode: pb.ScoreMode_SCORE_MODE_ADD}
	})},
	{Method: "GetStanding", Input: "10,000 members", Reply: 1, Prepare: onBoard(always(&pb.GetStandingRequest{Name: name, Member: long(500)}))},
	{Method: "GetNeighbours", Input: "100 each way", Reply: 100 * kib,
		Prepare: onBoard(always(&pb.GetNeighboursRequest{Name: name, Member: long(500), Distance: 100}))},
	{Method: "ListStandings", Input: "a page of 1,000", Reply: 100 * kib, Prepare: onBoard(always(&pb.ListStandingsRequest{Name: name, PageSize: 1000}))},
	{Method: "RemoveScore", Input: "10,000 members", Spends: true, Reply: 1,
		Prepare: onBoard(func(i int) proto.Message { return &pb.RemoveScoreRequest{Name: name, Member: long(i)} })},
	{Method: "DeleteLeaderboard", Input: "30,000 members", Spends: true, Reply: 1,
		Prepare: after(unbounded, updateScore, always(&pb.DeleteLeaderboardRequest{Name: name}))},
}

// onSketches fills 1,000 counters on one day. Redis keeps one of 2,000 members in its dense form, of 12 KiB.
func onSketches(request func(names, days []string) proto.Message) func(*Site) Requests {
	return func(s *Site) Requests {
		today, count := time.Now().UTC().Format(time.DateOnly), 1000
		members := list(2, func(half int) []string { return list(1000, func(i int) string { return fmt.Sprint(half, i) }) })
		if s.Most > 0 {
			members = [][]string{{"one"}}
		}
		s.Do(count*len(members), func(i int) proto.Message {
			return &pb.AddUniquesRequest{Name: long(i % count), Members: members[i/count], Day: today}
		})
		return always(request(list(count, long), []string{today}))
	}
}

var uniqueCases = []Case{
	{Method: "AddUniques", Input: "1,000 members", Reply: 1, Spends: true, Callers: uploaders,
		Prepare: unprepared(always(&pb.AddUniquesRequest{Name: name, Members: list(1000, long)}))},
	{Method: "GetUniqueCount", Input: "1,000 counters of 12 KiB", Reply: 1, Callers: uploaders,
		Prepare: onSketches(func(names, days []string) proto.Message { return &pb.GetUniqueCountRequest{Names: names, Days: days} })},
	{Method: "DeleteUniques", Input: "1,000 counters", Reply: 1, Spends: true, Callers: uploaders, Prepare: func(s *Site) Requests {
		today := time.Now().UTC().Format(time.DateOnly)
		s.Do(1000, func(i int) proto.Message {
			return &pb.AddUniquesRequest{Name: long(i), Members: []string{name}, Day: today}
		})
		return always(&pb.DeleteUniquesRequest{Names: list(1000, long), Days: []string{today}})
	}},
}
