// Package idempotency_test tests the idempotency service and the SDK's Once through real server processes.
package idempotency_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/durationpb"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

type (
	beginRequest = tenurev1.BeginOperationRequest
	outcome      = tenurev1.BeginOperationResponse
	claim        = tenurev1.BeginOperationResponse_Started
)

const (
	inProgress = tenurev1.OperationState_OPERATION_STATE_IN_PROGRESS
	abandoned  = tenurev1.OperationState_OPERATION_STATE_ABANDONED
	completed  = tenurev1.OperationState_OPERATION_STATE_COMPLETED
)

var (
	brief = durationpb.New(100 * time.Millisecond)
	// long outlasts any test, so a claim or a wait of this length never ends by itself.
	long = durationpb.New(time.Hour)
)

// operation makes the calls for one key through one server.
type operation struct {
	t    *testing.T
	ctx  context.Context
	stub tenurev1.IdempotencyServiceClient
	key  string
}

// both reaches one key through each of the two servers.
func both(t *testing.T, env *suite.Env, key string) (a, b operation) {
	return operation{t, env.Ctx, env.A.Operations, key}, operation{t, env.Ctx, env.B.Operations, key}
}

// begin fills in the key, and a long claim unless the request has another.
func (o operation) begin(req *beginRequest) (*outcome, error) {
	if req.Key = o.key; req.ClaimTtl == nil {
		req.ClaimTtl = long
	}
	return o.stub.BeginOperation(o.ctx, req)
}

func (o operation) ask(req *beginRequest) *outcome {
	o.t.Helper()
	out, err := o.begin(req)
	require.NoError(o.t, err)
	return out
}

func (o operation) start(req *beginRequest) *claim {
	o.t.Helper()
	out := o.ask(req)
	require.NotNil(o.t, out.GetStarted(), "outcome: %v", out)
	return out.GetStarted()
}

// await begins with a long wait, and returns a function that gives the outcome.
func (o operation) await() func() *outcome {
	var (
		out  *outcome
		err  error
		done = make(chan struct{})
	)
	go func() {
		defer close(done)
		out, err = o.begin(&beginRequest{Wait: long})
	}()
	return func() *outcome {
		o.t.Helper()
		<-done
		require.NoError(o.t, err)
		return out
	}
}

func (o operation) extend(c *claim, ttl *durationpb.Duration) (time.Duration, error) {
	resp, err := o.stub.ExtendOperation(o.ctx, &tenurev1.ExtendOperationRequest{Key: o.key, ClaimId: c.GetClaimId(), ClaimTtl: ttl})
	return resp.GetTtl().AsDuration(), err
}

func (o operation) complete(c *claim, result string) error { return o.finish(c, result, false) }

func (o operation) finish(c *claim, result string, failed bool) error {
	_, err := o.stub.CompleteOperation(o.ctx, &tenurev1.CompleteOperationRequest{
		Key: o.key, ClaimId: c.GetClaimId(), Result: []byte(result), Failed: failed,
	})
	return err
}

func (o operation) abandon(c *claim, requestID []byte) error {
	_, err := o.stub.AbandonOperation(o.ctx, &tenurev1.AbandonOperationRequest{Key: o.key, ClaimId: c.GetClaimId(), RequestId: requestID})
	return err
}

func (o operation) delete(requestID []byte) bool {
	o.t.Helper()
	resp, err := o.stub.DeleteOperation(o.ctx, &tenurev1.DeleteOperationRequest{Key: o.key, RequestId: requestID})
	require.NoError(o.t, err)
	return resp.GetDeleted()
}

// get returns nil for an unknown operation.
func (o operation) get() *tenurev1.Operation {
	o.t.Helper()
	resp, err := o.stub.GetOperation(o.ctx, &tenurev1.GetOperationRequest{Key: o.key})
	if err != nil {
		suite.RequireReason(o.t, err, codes.NotFound, tenurev1.ErrorReason_ERROR_REASON_OPERATION_NOT_FOUND)
	}
	return resp.GetOperation()
}

func (o operation) requireState(state tenurev1.OperationState, attempt int64) {
	o.t.Helper()
	op := o.get()
	require.Equal(o.t, state.String(), op.GetState().String())
	require.Equal(o.t, attempt, op.GetAttempt(), "attempt")
}

// lapsed starts a brief claim, and returns it once it has lapsed.
func (o operation) lapsed(req *beginRequest) *claim {
	o.t.Helper()
	req.ClaimTtl = brief
	c := o.start(req)
	rig.Eventually(o.t, "the claim lapses", func() bool { return o.get().GetState() != inProgress })
	return c
}

// requireLost shows that a claim can do nothing any more.
func (o operation) requireLost(c *claim) {
	o.t.Helper()
	_, err := o.extend(c, long)
	requireClaimLost(o.t, err)
	requireClaimLost(o.t, o.complete(c, "late"))
	requireClaimLost(o.t, o.abandon(c, nil))
}

func requireClaimLost(t *testing.T, err error) {
	t.Helper()
	suite.RequireReason(t, err, codes.FailedPrecondition, tenurev1.ErrorReason_ERROR_REASON_CLAIM_LOST)
}

// requireLeft checks the time left of something that was given `full` during this test.
func requireLeft(t *testing.T, full time.Duration, left *durationpb.Duration) {
	t.Helper()
	require.LessOrEqual(t, left.AsDuration(), full+time.Millisecond)
	require.Greater(t, left.AsDuration(), full-2*rig.Patience)
}
