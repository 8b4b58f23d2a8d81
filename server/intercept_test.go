package server

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/tenure-dev/tenure/internal/auth"
	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

var getLockInfo = &grpc.UnaryServerInfo{FullMethod: tenurev1.LockService_GetLock_FullMethodName}

func answerNothing(context.Context, any) (any, error) { return nil, nil }

func newLoggedServer(t testing.TB, config Config) (*Server, *strings.Builder) {
	var log strings.Builder
	config.Logger = slog.New(slog.NewTextHandler(&log, nil))
	s, err := New(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Shutdown(context.Background())) })
	return s, &log
}

func TestAPanicFailsOneCallAndShowsNoSecret(t *testing.T) {
	s, log := newLoggedServer(t, Config{})
	_, err := s.unary(t.Context(), nil, getLockInfo, func(context.Context, any) (any, error) { panic("hunter2") })
	require.Equal(t, codes.Internal, status.Code(err))

	var none []int
	watch := &grpc.StreamServerInfo{FullMethod: tenurev1.LockService_WatchLock_FullMethodName}
	err = s.stream(nil, boundStream{ctx: t.Context()}, watch, func(any, grpc.ServerStream) error { none[0]++; return nil })
	require.Equal(t, codes.Internal, status.Code(err))

	_, err = s.unary(t.Context(), nil, getLockInfo, answerNothing)
	require.NoError(t, err)
	require.Regexp(t, `method=GetLock .*intercept_test.go.*\n.*method=WatchLock .*index out of range`, log.String())
	require.NotContains(t, log.String(), "hunter2")
}

func TestAnUnknownErrorIsLoggedAndNotShown(t *testing.T) {
	s, log := newLoggedServer(t, Config{})
	_, err := s.unary(t.Context(), nil, getLockInfo, func(context.Context, any) (any, error) { return nil, errors.New("ERR user_script") })
	require.Equal(t, codes.Internal, status.Code(err))
	require.NotContains(t, err.Error(), "user_script")
	require.Contains(t, log.String(), "user_script")
}

func TestAServiceWithoutRightsIsClosedEvenWithoutKeys(t *testing.T) {
	s, _ := newLoggedServer(t, Config{})
	s.grpc.RegisterService(&grpc.ServiceDesc{ServiceName: "tenure.v1.New", Methods: []grpc.MethodDesc{{MethodName: "Get"}}}, nil)
	s.describeMethods()
	for _, path := range []string{"/tenure.v1.New/Get", "/unregistered/Get"} {
		_, err := s.unary(t.Context(), nil, &grpc.UnaryServerInfo{FullMethod: path}, answerNothing)
		assert.Equal(t, codes.PermissionDenied, status.Code(err), path)
	}
}

func TestProfilesAreNotServedBeyondLoopback(t *testing.T) {
	s, _ := newLoggedServer(t, Config{})
	for peer, want := range map[string]int{"192.0.2.1:1": http.StatusForbidden, "[::1]:1": http.StatusOK} {
		request, response := httptest.NewRequest(http.MethodGet, "/debug/pprof/heap", nil), httptest.NewRecorder()
		request.RemoteAddr = peer
		s.Admin().ServeHTTP(response, request)
		assert.Equal(t, want, response.Code, peer)
	}
}

func BenchmarkInterceptor(b *testing.B) {
	path := filepath.Join(b.TempDir(), "keys")
	key, err := auth.AddKey(path, auth.KeySpec{Name: "app", Namespace: "shop", Services: auth.ServiceNames()})
	require.NoError(b, err)
	s, _ := newLoggedServer(b, Config{KeysFile: path})
	ctx := metadata.NewIncomingContext(b.Context(), metadata.Pairs("authorization", "Bearer "+key))
	b.ReportAllocs()
	for b.Loop() {
		if _, err := s.unary(ctx, nil, getLockInfo, answerNothing); err != nil {
			b.Fatal(err)
		}
	}
}
