package store

import "context"

// RunSlices goes on with a change that has begun. It runs a call until its status is other than "more".
func (s *Store) RunSlices(ctx context.Context, call Call) (Reply, error) {
	call.Essential = true
	for {
		if reply, err := s.Run(ctx, call); err != nil || reply.Status != "more" {
			return reply, Midway(err)
		}
	}
}
