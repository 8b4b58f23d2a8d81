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

	"github.com/tenure-dev/tenure/internal/admission"
	"github.com/tenure-dev/tenure/internal/auth"
	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

const getLock = tenurev1.LockService_GetLock_FullMethodName

func answerNothing() error { return nil }

// noMessages is an exchange that has nothing to carry.
type noMessages struct{}

func (noMessages) RecvMsg(any) error { return nil }
func (noMessages) SendMsg(any) error { return nil }

// callWith calls a method as if its handler were that function.
func callWith(ctx context.Context, s *Server, m *method, handler func() error) error {
	m.handler = func(any, context.Context, func(any) error, grpc.UnaryServerInterceptor) (any, error) {
		return nil, handler()
	}
	return s.unary(ctx, m, func(context.Context) admission.Exchange { return noMessages{} })
}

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
	err := callWith(t.Context(), s, s.methods[getLock], func() error { panic("hunter2") })
	require.Equal(t, codes.Internal, status.Code(err))

	var none []int
	watch := s.methods[tenurev1.LockService_WatchLock_FullMethodName]
	watch.gate = func() error { none[0]++; return nil }
	require.Equal(t, codes.Internal, status.Code(s.stream(watch, nil, boundStream{ctx: t.Context()})))

	require.NoError(t, callWith(t.Context(), s, s.methods[getLock], answerNothing))
	require.Zero(t, s.memory.Held())
	require.Regexp(t, `method=GetLock .*intercept_test.go.*\n.*method=WatchLock .*index out of range`, log.String())
	require.NotContains(t, log.String(), "hunter2")
}

func TestAnUnknownErrorIsLoggedAndNotShown(t *testing.T) {
	s, log := newLoggedServer(t, Config{})
	err := callWith(t.Context(), s, s.methods[getLock], func() error { return errors.New("ERR user_script") })
	require.Equal(t, codes.Internal, status.Code(err))
	require.NotContains(t, err.Error(), "user_script")
	require.Contains(t, log.String(), "user_script")
}

func TestAServiceWithoutRightsIsClosedEvenWithoutKeys(t *testing.T) {
	s, _ := newLoggedServer(t, Config{})
	registrar{s.grpc, s}.RegisterService(&grpc.ServiceDesc{ServiceName: "tenure.v1.New", Methods: []grpc.MethodDesc{{MethodName: "Get"}}}, nil)
	assert.Equal(t, codes.PermissionDenied, status.Code(callWith(t.Context(), s, s.methods["/tenure.v1.New/Get"], answerNothing)))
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
		if err := callWith(ctx, s, s.methods[getLock], answerNothing); err != nil {
			b.Fatal(err)
		}
	}
}
