package engine

import (
	"cmp"
	"context"

	"github.com/tenure-dev/tenure/internal/store"
)

// Shards lists the deployment's nodes, for diagnosis.
func (e *Engine) Shards(ctx context.Context) ([]Shard, error) {
	shards, err := e.directory.shards(ctx)
	if Denied(err) && e.topology == Cluster {
		return e.Primaries(ctx)
	}
	return shards, Explain(err)
}

// Primaries is Shards without the replicas. On a Cluster it needs no right that routing does not.
func (e *Engine) Primaries(ctx context.Context) (shards []Shard, err error) {
	primaries, err := e.primaries(ctx)
	for _, p := range primaries {
		shards = append(shards, Shard{Primary: p.address})
	}
	return shards, Explain(err)
}

// PartitionOn finds one of the partitions that the primary at an address serves.
func (e *Engine) PartitionOn(ctx context.Context, address string) (store.Partition, bool) {
	primaries, _ := e.primaries(ctx)
	for _, p := range primaries {
		if p.address == address {
			return p.first, true
		}
	}
	return 0, false
}

// Session is a connection to one node of the deployment, for diagnosis.
type Session struct {
	conn   conn
	broken error
}

// Connect logs in to the primary or replica at an address. The session ends with ctx, or at Close.
func (e *Engine) Connect(ctx context.Context, address string) (*Session, error) {
	c, err := e.dialer.dial(ctx, address)
	if err != nil {
		return nil, Explain(err)
	}
	return &Session{conn: c}, nil
}

// Do sends a command. Its reply is nil, a string, an int64, or a []any of those.
func (s *Session) Do(args ...any) (any, error) {
	cmd := newCommand(args...)
	if s.broken == nil {
		s.broken = s.conn.pipeline(cmd)
	}
	return cmd.value, cmp.Or(s.broken, cmd.err)
}

// Broken is nil unless the connection has failed.
func (s *Session) Broken() error { return Explain(s.broken) }

// Close ends the session.
func (s *Session) Close() { s.conn.close() }
