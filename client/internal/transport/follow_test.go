package transport

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// slowStream sends one message after each of its gaps, and then hangs.
type slowStream struct {
	grpc.ClientStream
	ctx  context.Context
	gaps []time.Duration
}

func openSlow(ctx context.Context, gaps []time.Duration, _ ...grpc.CallOption) (grpc.ServerStreamingClient[int], error) {
	return &slowStream{ctx: ctx, gaps: gaps}, nil
}

func (s *slowStream) Recv() (*int, error) {
	var due <-chan time.Time
	if len(s.gaps) > 0 {
		due, s.gaps = time.After(s.gaps[0]), s.gaps[1:]
	}
	select {
	case <-due:
		return new(int), nil
	case <-s.ctx.Done():
		return nil, s.ctx.Err()
	}
}

func TestFollowGivesUpOnASilentStream(t *testing.T) {
	const second, timeout = time.Second, 3 * time.Second
	for name, c := range map[string]struct {
		heartbeat, lasts time.Duration
		gaps             []time.Duration
		want             codes.Code
	}{
		"no first message":       {lasts: timeout, want: codes.Unavailable},
		"the heartbeat stops":    {heartbeat: second, gaps: []time.Duration{timeout, timeout}, lasts: 10 * second, want: codes.Unavailable},
		"no heartbeat is needed": {gaps: []time.Duration{second, time.Hour, second}, lasts: time.Hour + 2*second, want: codes.OK},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start, messages := time.Now(), 0
				heard, err := Follow(t.Context(), openSlow, c.gaps, c.heartbeat, timeout, func(*int) bool {
					messages++
					return messages < 3
				})
				require.Equal(t, c.want, status.Code(err))
				require.Equal(t, c.lasts, time.Since(start))
				require.Equal(t, len(c.gaps) > 0, heard)
			})
		})
	}
}
