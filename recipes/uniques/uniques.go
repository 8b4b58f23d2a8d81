// Package uniques estimates how many different members were seen, by name and UTC day.
package uniques

import (
	"cmp"
	"context"
	"embed"
	"time"

	"github.com/tenure-dev/tenure/internal/store"
	"github.com/tenure-dev/tenure/internal/validate"
)

const maxMembers, maxPairs = 1000, 1000

// One script merges at most mergedPerScript HyperLogLogs. Each takes Redis as long as stepsPerMerge commands, and making
// and counting their union as long as stepsPerUnion.
const mergedPerScript, stepsPerMerge, stepsPerUnion = 50, 25, 400

const daySeconds = int64(validate.Day / time.Second)

var retentions = validate.Durations{Min: time.Second, Max: 3660 * validate.Day, Default: 90 * validate.Day}

//go:embed *.lua
var sources embed.FS

var (
	addScript    = store.LoadScript(sources, "add.lua")
	countScript  = store.LoadScript(sources, "count.lua")
	deleteScript = store.LoadScript(sources, "delete.lua")
)

// The kinds of key.
var (
	dayKind     = store.NewKind("unique-day")
	scratchKind = store.NewTransientKind("unique-scratch")
)

// Manager keeps unique counts. It is safe for concurrent use.
type Manager struct {
	store *store.Store
	// now only guesses which key today has. Redis's clock decides.
	now func() time.Time
}

// New makes a Manager.
func New(s *store.Store) *Manager { return &Manager{store: s, now: time.Now} }

// AddRequest counts members under a name. An empty Day is today.
type AddRequest struct {
	Name, Day string
	Members   []string
	Retention *time.Duration
}

// Add returns the day on which the members were counted.
func (m *Manager) Add(ctx context.Context, ns store.Namespace, r AddRequest) (string, error) {
	day, dayErr := parseDay("day", cmp.Or(r.Day, m.now().UTC().Format(time.DateOnly)))
	retention, retentionErr := retentions.Check("retention", r.Retention)
	if err := cmp.Or(validate.Name("name", r.Name), checkNames("members", r.Members, maxMembers), dayErr, retentionErr); err != nil {
		return "", err
	}
	scope, args := locate(ns), []any{day, r.Day == "", retention.Milliseconds()}
	for _, member := range r.Members {
		args = append(args, member)
	}
	for {
		date := time.Unix(day*daySeconds, 0).UTC().Format(time.DateOnly)
		reply, err := m.store.Run(ctx, store.Call{
			Script: addScript, Partition: scope.Partition, Keys: []string{key(scope, r.Name, date)}, Args: args,
			Work: store.Work{Steps: 2 * len(r.Members)},
		})
		switch reply.Status {
		case "today":
			day = reply.Int(0)
			args = append([]any{day}, args[1:]...)
		case "future":
			return "", validate.Invalid("day", "must not be after tomorrow")
		case "past":
			return "", validate.Invalid("day", "must be within the retention")
		default:
			return date, err
		}
	}
}

// Count estimates the members seen under any of the names on any of the days.
func (m *Manager) Count(ctx context.Context, ns store.Namespace, names, days []string) (int64, error) {
	scope := locate(ns)
	keys, err := pairs(scope, names, days)
	if err != nil {
		return 0, err
	}
	for union, perScript := "", mergedPerScript; ; {
		count := min(len(keys), perScript)
		reply, err := m.store.Run(ctx, store.Call{
			Script: countScript, Partition: scope.Partition, Keys: append([]string{scope.Key(scratchKind, "")}, keys[:count]...),
			Args: []any{union, count < len(keys)}, Work: store.Work{Steps: stepsPerUnion + count*stepsPerMerge},
		})
		switch {
		case err != nil:
			return 0, err
		case reply.Status == "whole":
			perScript = maxPairs
		case reply.Status == "union":
			union, keys = reply.Text(0), keys[count:]
		default:
			return reply.Int(0), nil
		}
	}
}

// Delete forgets each of the names on each of the days, and counts the pairs that existed.
func (m *Manager) Delete(ctx context.Context, ns store.Namespace, names, days []string, requestID []byte) (int64, error) {
	scope := locate(ns)
	keys, keysErr := pairs(scope, names, days)
	id, idErr := store.ParseRequestID(requestID)
	if err := cmp.Or(keysErr, idErr); err != nil {
		return 0, err
	}
	reply, err := m.store.Run(ctx, store.Call{
		Script: deleteScript, Partition: scope.Partition, Keys: keys, Work: store.Work{Steps: len(keys)}, Essential: true,
		Receipt: id.Receipt(scope, "delete-uniques", store.Hash(keys...)),
	})
	if err != nil {
		return 0, err
	}
	return reply.Int(0), nil
}

// locate gives all of a namespace's counters one partition, so that one script can merge any of them.
func locate(ns store.Namespace) store.Scope { return ns.Locate("uniques") }

// key is unambiguous because a date has a fixed length.
func key(scope store.Scope, name, date string) string { return scope.Key(dayKind, date+":"+name) }

// pairs gives the key of each name on each day.
func pairs(scope store.Scope, names, days []string) (keys []string, err error) {
	if err := checkNames("names", names, maxPairs); err != nil {
		return nil, err
	}
	if len(days) == 0 || len(days) > maxPairs/len(names) {
		return nil, validate.Invalid("days", "times names must be 1 to %d, not %d times %d", maxPairs, len(days), len(names))
	}
	for _, date := range days {
		if _, err := parseDay("days", date); err != nil {
			return nil, err
		}
		for _, name := range names {
			keys = append(keys, key(scope, name, date))
		}
	}
	return keys, nil
}

// parseDay gives a day's number since 1970.
func parseDay(field, date string) (int64, error) {
	start, err := time.Parse(time.DateOnly, date)
	if err != nil {
		return 0, validate.Invalid(field, "must have the form YYYY-MM-DD")
	}
	return start.Unix() / daySeconds, nil
}

func checkNames(field string, names []string, limit int) error {
	if len(names) == 0 || len(names) > limit {
		return validate.Invalid(field, "must number 1 to %d, not %d", limit, len(names))
	}
	for _, name := range names {
		if err := validate.Name(field, name); err != nil {
			return err
		}
	}
	return nil
}
