package engine

import "context"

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

// Session is a connection to one node of the deployment, for diagnosis.
type Session struct{ conn conn }

// Connect logs in to the primary or replica at an address. The session ends with ctx, or at Close.
func (e *Engine) Connect(ctx context.Context, address string) (*Session, error) {
	c, err := e.dialer.dial(ctx, address)
	if err != nil {
		return nil, Explain(err)
	}
	return &Session{c}, nil
}

// Do sends a command. Its reply is nil, a string, an int64, or a []any of those.
func (s *Session) Do(args ...any) (any, error) { return do(s.conn, args...) }

// Close ends the session.
func (s *Session) Close() { s.conn.close() }
