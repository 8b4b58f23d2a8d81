package batch

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

// slowServer answers no call until it is told to.
type slowServer struct {
	*Batcher
	arrived atomic.Int64
	answer  chan struct{}
}

func (s *slowServer) call(ctx context.Context, method string, request any) error {
	return s.intercept(ctx, method, request, nil, nil, func(context.Context, string, any, any, *grpc.ClientConn, ...grpc.CallOption) error {
		s.arrived.Add(1)
		<-s.answer
		return nil
	})
}

func (s *slowServer) complete(ctx context.Context, size int) error {
	return s.call(ctx, tenurev1.IdempotencyService_CompleteOperation_FullMethodName, &tenurev1.CompleteOperationRequest{Result: make([]byte, size)})
}

func TestARenewalHasFewLargeRequestsAheadOfIt(t *testing.T) {
	for size, admitted := range map[int]int{1 << 20: 3, 5 << 10: 64, 5 << 20: 1} {
		synctest.Test(t, func(t *testing.T) {
			s := &slowServer{Batcher: New(time.Second, true, nil), answer: make(chan struct{})}
			var callers sync.WaitGroup
			for range admitted + 5 {
				callers.Go(func() { assert.NoError(t, s.complete(t.Context(), size)) })
			}
			synctest.Wait()
			assert.EqualValues(t, admitted, s.arrived.Load())
			callers.Go(func() {
				assert.NoError(t, s.call(t.Context(), tenurev1.LockService_RenewLock_FullMethodName, &tenurev1.RenewLockRequest{}))
			})
			synctest.Wait()
			assert.EqualValues(t, admitted+1, s.arrived.Load())
			close(s.answer)
			callers.Wait()
		})
	}
}

func TestALargeRequestThatFindsNoRoomFailsAndKeepsNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &slowServer{Batcher: New(time.Second, true, nil), answer: make(chan struct{})}
		go func() { assert.NoError(t, s.complete(t.Context(), 3<<20)) }()
		synctest.Wait()
		assert.Equal(t, codes.Unavailable, status.Code(s.complete(t.Context(), 3<<20)))
		close(s.answer)
		synctest.Wait()
		require.Empty(t, s.large.slots)
	})
}
