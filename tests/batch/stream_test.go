// Package batch tests the stream that carries calls in batches: the server's side through plain stubs, and the SDK's
// through its public face.
package batch

import (
	"context"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/tenure-dev/tenure/internal/auth"
	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

var hour = durationpb.New(time.Hour)

func startServer(t *testing.T, flags ...string) *rig.Server {
	return suite.StartServer(t, append([]string{"--redis", rig.StartRedis(t, rig.RedisOptions{}).URL()}, flags...)...)
}

type stream struct {
	tenurev1.BatchService_BatchClient
	t       *testing.T
	hangUp  context.CancelFunc
	sent    int32
	answers map[int32]*tenurev1.BatchAnswer
}

func open(t *testing.T, stubs *suite.Stubs, headers ...string) *stream {
	ctx, cancel := context.WithCancel(metadata.AppendToOutgoingContext(suite.Context(t), headers...))
	t.Cleanup(cancel)
	s, err := tenurev1.NewBatchServiceClient(stubs.Conn).Batch(ctx, grpc.MaxCallRecvMsgSize(16<<20))
	require.NoError(t, err)
	return &stream{BatchService_BatchClient: s, t: t, hangUp: cancel, answers: map[int32]*tenurev1.BatchAnswer{}}
}

func callOf(method string, request proto.Message, headers ...string) *tenurev1.BatchCall {
	call := &tenurev1.BatchCall{Method: method}
	call.Request, _ = proto.Marshal(request)
	for i := 0; i < len(headers); i += 2 {
		call.Headers = append(call.Headers, &tenurev1.BatchHeader{Key: headers[i], Value: []byte(headers[i+1])})
	}
	return call
}

func acquire(name string, wait *durationpb.Duration, headers ...string) *tenurev1.BatchCall {
	return callOf(tenurev1.LockService_AcquireLock_FullMethodName, &tenurev1.AcquireLockRequest{Name: name, Ttl: hour, Wait: wait}, headers...)
}

// start sends calls in one message, and returns the number of the first.
func (s *stream) start(calls ...*tenurev1.BatchCall) int32 {
	require.NoError(s.t, s.Send(&tenurev1.BatchRequest{Calls: calls}))
	s.sent += int32(len(calls))
	return s.sent - int32(len(calls))
}

func (s *stream) outcome(call int32) error {
	for s.answers[call] == nil {
		response, err := s.Recv()
		require.NoError(s.t, err)
		for _, answer := range response.Answers {
			require.NotContains(s.t, s.answers, answer.Call, "a second answer")
			s.answers[answer.Call] = answer
		}
	}
	result := status.New(codes.OK, "").Proto()
	require.NoError(s.t, proto.Unmarshal(s.answers[call].Status, result))
	return status.ErrorProto(result)
}

func (s *stream) end() error {
	for {
		if _, err := s.Recv(); err != nil {
			return err
		}
	}
}

// awaitWaiters watches the lock "x".
func awaitWaiters(t *testing.T, stubs *suite.Stubs, n int32) {
	t.Helper()
	rig.Eventually(t, "the queue to have its length", func() bool {
		state, err := stubs.Locks.GetLock(t.Context(), &tenurev1.GetLockRequest{Name: "x"})
		require.NoError(t, err)
		return state.Waiters == n
	})
}

func TestEachCallHasItsOwnFate(t *testing.T) {
	t.Parallel()
	stubs := suite.Dial(t, startServer(t).Addr, "")
	s := open(t, stubs)
	require.NoError(t, s.outcome(s.start(acquire("x", nil))))

	brief := acquire("x", hour)
	brief.Timeout = durationpb.New(50 * time.Millisecond)
	n := s.start(acquire("x", hour), acquire("x", hour), brief, acquire("x", nil), acquire("", nil), acquire("y", nil),
		&tenurev1.BatchCall{Method: tenurev1.LockService_WatchLock_FullMethodName},
		&tenurev1.BatchCall{Method: tenurev1.LockService_GetLock_FullMethodName, Request: []byte{0xff}})
	assert.Equal(t, codes.DeadlineExceeded, status.Code(s.outcome(n+2)))
	suite.RequireReason(t, s.outcome(n+3), codes.Aborted, tenurev1.ErrorReason_ERROR_REASON_LOCK_HELD)
	suite.RequireReason(t, s.outcome(n+4), codes.InvalidArgument, tenurev1.ErrorReason_ERROR_REASON_INVALID_ARGUMENT)
	assert.NoError(t, s.outcome(n+5))
	assert.Equal(t, codes.Unimplemented, status.Code(s.outcome(n+6)))
	assert.Equal(t, codes.InvalidArgument, status.Code(s.outcome(n+7)))

	awaitWaiters(t, stubs, 2)
	require.NoError(t, s.Send(&tenurev1.BatchRequest{Cancel: []int32{n, 0, -1, 999}}))
	assert.Equal(t, codes.Canceled, status.Code(s.outcome(n)))
	awaitWaiters(t, stubs, 1)
	s.hangUp()
	awaitWaiters(t, stubs, 0)
}

func TestStreamEndsWithItsLastAnswer(t *testing.T) {
	t.Parallel()
	s := open(t, suite.Dial(t, startServer(t).Addr, ""))
	require.NoError(t, s.outcome(s.start(acquire("x", nil))))
	last := s.start(acquire("x", durationpb.New(100*time.Millisecond)))
	require.NoError(t, s.CloseSend())
	assert.Equal(t, codes.Aborted, status.Code(s.outcome(last)))
	assert.Equal(t, io.EOF, s.end())
}

func TestEachCallIsAuthorised(t *testing.T) {
	t.Parallel()
	keys := filepath.Join(t.TempDir(), "keys")
	key, err := auth.AddKey(keys, auth.KeySpec{Name: "app", Namespace: "shop", Services: []string{"locks"}})
	require.NoError(t, err)
	operator, err := auth.AddKey(keys, auth.KeySpec{Name: "oncall", Namespace: "shop", Services: []string{"locks"}, Operator: true})
	require.NoError(t, err)
	stubs := suite.Dial(t, startServer(t, "--keys-file", keys).Addr, "")
	assert.Equal(t, codes.Unauthenticated, status.Code(open(t, stubs).end()))

	s := open(t, stubs, "authorization", "Bearer "+key)
	assert.NoError(t, s.outcome(s.start(acquire("x", nil))))
	for _, call := range []*tenurev1.BatchCall{
		callOf(tenurev1.LockService_ListLocks_FullMethodName, &tenurev1.ListLocksRequest{}),
		callOf(tenurev1.SessionService_CreateSession_FullMethodName, &tenurev1.CreateSessionRequest{}),
		acquire("y", nil, "Tenure-Namespace", "other"),
	} {
		assert.Equal(t, codes.PermissionDenied, status.Code(s.outcome(s.start(call))), call.Method)
	}

	s = open(t, stubs, "authorization", "Bearer "+operator)
	assert.NoError(t, s.outcome(s.start(acquire("x", nil, "tenure-namespace", "other"))))
	assert.Equal(t, codes.Aborted, status.Code(s.outcome(s.start(acquire("x", nil)))), "the header was that call's alone")
}

func TestStreamPastALimitIsEnded(t *testing.T) {
	t.Parallel()
	stubs := suite.Dial(t, startServer(t).Addr, "")
	var most []*tenurev1.BatchCall
	for range 1024 {
		most = append(most, &tenurev1.BatchCall{})
	}
	for field, calls := range map[string][]*tenurev1.BatchCall{
		"calls":   most,
		"request": {{Request: make([]byte, 64<<10+1)}},
		"headers": {acquire("y", nil, "k", strings.Repeat("v", 8<<10))},
	} {
		s := open(t, stubs)
		s.start(append(calls, acquire("x", nil))...)
		err := s.end()
		suite.RequireReason(t, err, codes.InvalidArgument, tenurev1.ErrorReason_ERROR_REASON_INVALID_ARGUMENT)
		assert.Equal(t, field, suite.Info(err).Metadata["field"])
	}
	s := open(t, stubs)
	assert.NoError(t, s.outcome(s.start(append(most[1:], acquire("x", nil))...)+1023), "none of those calls ran")
}

func TestUnreadResponsesAreBounded(t *testing.T) {
	t.Parallel()
	process := startServer(t)
	stubs := suite.Dial(t, process.Addr, "")
	begin := &tenurev1.BeginOperationRequest{Key: "big"}
	claim, err := stubs.Operations.BeginOperation(t.Context(), begin)
	require.NoError(t, err)
	_, err = stubs.Operations.CompleteOperation(t.Context(), &tenurev1.CompleteOperationRequest{
		Key: "big", ClaimId: claim.GetStarted().ClaimId, Result: make([]byte, 1<<20),
	})
	require.NoError(t, err)

	// The limit is the connection's, however many streams share that.
	const calls = 100
	streams := []*stream{open(t, stubs), open(t, stubs)}
	for n := range calls {
		streams[n%2].start(callOf(tenurev1.IdempotencyService_BeginOperation_FullMethodName, begin))
		rig.Eventually(t, "the call to end", func() bool {
			return process.Metric(`tenure_calls_total\{code="\w+",method="BeginOperation"`) == float64(n+2)
		})
	}
	outcomes := map[codes.Code]int{}
	for n := range int32(calls) {
		outcomes[status.Code(streams[n%2].outcome(n/2))]++
	}
	assert.Positive(t, outcomes[codes.Unavailable])
	assert.GreaterOrEqual(t, outcomes[codes.OK], 60)
	assert.Equal(t, calls, outcomes[codes.OK]+outcomes[codes.Unavailable])
	for _, s := range streams {
		s.hangUp()
	}
	rig.Eventually(t, "the memory to be returned", func() bool { return process.Metric("tenure_call_memory_bytes") == 0 })
}
