package leaderboards

import (
	"cmp"
	"context"
	"strconv"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/internal/validate"
)

// standingBytes is the most that a member and the digits of its score take.
const standingBytes = validate.MaxName + 24

var distances = validate.Counts{Min: 1, Max: 100, Default: 5}

// Range is some consecutive ranks, as they were at one moment.
type Range struct {
	Standings []Standing
	Members   int64 // on the whole leaderboard
}

// Get returns a member's standing, and the number of members.
func (m *Manager) Get(ctx context.Context, ns store.Namespace, name, member string) (Standing, int64, error) {
	if err := checkMember(name, member); err != nil {
		return Standing{}, 0, err
	}
	found, err := m.read(ctx, call(aroundScript, ns, name, member, 0), 1)
	if err != nil {
		return Standing{}, 0, err
	}
	return found.Standings[0], found.Members, nil
}

// Neighbours returns a member and those within distance ranks of it.
func (m *Manager) Neighbours(ctx context.Context, ns store.Namespace, name, member string, distance int) ([]Standing, error) {
	distance, err := distances.Check("distance", distance)
	if err := cmp.Or(checkMember(name, member), err); err != nil {
		return nil, err
	}
	found, err := m.read(ctx, call(aroundScript, ns, name, member, distance), 2*distance+1)
	return found.Standings, err
}

// List gives a page from the top, and the token of the next page if there is one. A token is the last rank given.
func (m *Manager) List(ctx context.Context, ns store.Namespace, name string, page store.Page) (Range, string, error) {
	size, err := validate.PageSizes.Check("page_size", page.Size)
	if err := cmp.Or(validate.Name("name", name), err); err != nil {
		return Range{}, "", err
	}
	after, err := strconv.ParseUint(cmp.Or(page.Token, "0"), 10, 32)
	if err != nil {
		return Range{}, "", store.ErrBadPageToken
	}
	found, err := m.read(ctx, call(listScript, ns, name, int64(after), size), size)
	if last := int64(after) + int64(size); last < found.Members {
		return found, strconv.FormatInt(last, 10), nil
	}
	return found, "", err
}

// read runs a script that answers through range_reply in board.lua, with at most that many standings.
func (m *Manager) read(ctx context.Context, c store.Call, standings int) (Range, error) {
	c.Work = store.Work{Steps: standings, Bytes: standings * standingBytes}
	reply, err := m.store.Run(ctx, c)
	switch {
	case err != nil:
		return Range{}, err
	case reply.Status == "absent":
		return Range{}, ErrNotRanked
	}
	found, rank := Range{Members: reply.Int(0)}, reply.Int(1)
	for i := 2; i < reply.Len(); i += 2 {
		score, err := parseScore(reply.Text(i + 1))
		if err != nil {
			return Range{}, err
		}
		rank++
		found.Standings = append(found.Standings, Standing{Member: reply.Text(i), Score: score, Rank: rank})
	}
	return found, nil
}
