package client

import (
	"context"
	"time"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

// AddUniquesOptions qualifies [Client.AddUniques]. The zero value counts today, and keeps the day for 90 days.
type AddUniquesOptions struct {
	// Day is any moment of the UTC day to count on. The default is today, by Redis's clock.
	Day time.Time
	// Retention is how long after its end the day is kept. An add never shortens it. The default is 90 days.
	Retention time.Duration
}

// AddUniques counts up to 1,000 members under a name. One that was already counted on that day changes nothing.
func (c *Client) AddUniques(ctx context.Context, name string, members []string, options AddUniquesOptions) error {
	request := &tenurev1.AddUniquesRequest{Name: name, Members: members, Retention: optional(options.Retention)}
	if !options.Day.IsZero() {
		request.Day = utcDates(options.Day)[0]
	}
	_, err := call(ctx, c, c.uniques.AddUniques, request)
	return err
}

// GetUniqueCount estimates how many different members were seen under any of the names on any of the UTC days, with a
// standard error of 0.81%. Names times days is at most 1,000.
func (c *Client) GetUniqueCount(ctx context.Context, names []string, days ...time.Time) (int64, error) {
	reply, err := call(ctx, c, c.uniques.GetUniqueCount, &tenurev1.GetUniqueCountRequest{Names: names, Days: utcDates(days...)})
	return reply.GetCount(), err
}

// DeleteUniques forgets each of the names on each of the UTC days, and returns how many such pairs had members.
func (c *Client) DeleteUniques(ctx context.Context, names []string, days ...time.Time) (int64, error) {
	reply, err := call(ctx, c, c.uniques.DeleteUniques, &tenurev1.DeleteUniquesRequest{
		Names: names, Days: utcDates(days...), RequestId: newRequestID(),
	})
	return reply.GetDeleted(), err
}

// DaysUntil gives the n UTC days that end with that of last, for [Client.GetUniqueCount].
func DaysUntil(last time.Time, n int) (days []time.Time) {
	for back := n - 1; back >= 0; back-- {
		days = append(days, last.UTC().AddDate(0, 0, -back))
	}
	return days
}

func utcDates(moments ...time.Time) (dates []string) {
	for _, moment := range moments {
		dates = append(dates, moment.UTC().Format(time.DateOnly))
	}
	return dates
}
