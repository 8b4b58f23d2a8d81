package suite

import (
	"context"
	"crypto/rand"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

// Stubs are the generated clients of one server. They never retry.
type Stubs struct {
	Locks      tenurev1.LockServiceClient
	Operations tenurev1.IdempotencyServiceClient
	Sessions   tenurev1.SessionServiceClient
	Tokens     tenurev1.TokenServiceClient
	Conn       *grpc.ClientConn
}

// Dial connects until the test ends. Each call names the namespace, unless that is empty.
func Dial(t testing.TB, addr, namespace string) *Stubs {
	t.Helper()
	options := []grpc.DialOption{grpc.WithTransportCredentials(insecure.NewCredentials())}
	if namespace != "" {
		options = append(options, grpc.WithPerRPCCredentials(namespaceHeader(namespace)))
	}
	conn, err := grpc.NewClient("passthrough:///"+addr, options...)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return &Stubs{
		Locks:      tenurev1.NewLockServiceClient(conn),
		Operations: tenurev1.NewIdempotencyServiceClient(conn),
		Sessions:   tenurev1.NewSessionServiceClient(conn),
		Tokens:     tenurev1.NewTokenServiceClient(conn),
		Conn:       conn,
	}
}

type namespaceHeader string

func (n namespaceHeader) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"tenure-namespace": string(n)}, nil
}

func (namespaceHeader) RequireTransportSecurity() bool { return false }

// RequestID makes a request id.
func RequestID() []byte { return []byte(rand.Text()) }

// Info returns the ErrorInfo of a call's error, or nil if it has none.
func Info(err error) *errdetails.ErrorInfo {
	for _, detail := range status.Convert(err).Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok {
			return info
		}
	}
	return nil
}

// Reason returns the reason of a call's error, which is unspecified if there is none.
func Reason(err error) tenurev1.ErrorReason {
	return tenurev1.ErrorReason(tenurev1.ErrorReason_value[Info(err).GetReason()])
}

// RequireReason fails the test unless err has this code and reason.
func RequireReason(t testing.TB, err error, code codes.Code, reason tenurev1.ErrorReason) {
	t.Helper()
	require.Error(t, err, "want %v (%v)", code, reason)
	require.Equal(t, code.String(), status.Code(err).String(), "error: %v", err)
	require.Equal(t, reason.String(), Info(err).GetReason(), "error: %v", err)
}
