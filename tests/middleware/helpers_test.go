// Package middleware tests the SDK's HTTP and gRPC middleware against a real server and Redis.
package middleware

import (
	"crypto/rand"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/client"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

var quiet = slog.New(slog.DiscardHandler)

// backend is a client in a namespace of its own, and one whose server is down.
type backend struct{ up, down *client.Client }

func TestMiddleware(t *testing.T) {
	server := suite.StartServer(t, "--redis", rig.StartRedis(t, rig.RedisOptions{}).URL())
	for name, test := range map[string]func(*testing.T, backend){
		"HTTP replay": httpReplay, "HTTP refusals": httpRefusals, "HTTP in flight": httpInFlight,
		"HTTP failures": httpFailures, "HTTP large response": httpLargeResponse, "HTTP rate limit": httpRateLimit,
		"cookie": cookieDefaults, "login": loginRotates, "stale save": staleSave,
		"gRPC replay": grpcReplay, "gRPC errors": grpcErrors, "gRPC rate limit": grpcRateLimit,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, backend{
				up:   suite.Connect(t, server.Addr, client.Config{Namespace: rand.Text()}),
				down: suite.Connect(t, rig.FreeAddr(t), client.Config{RetryFor: 50 * time.Millisecond}),
			})
		})
	}
}

type site struct {
	t *testing.T
	*httptest.Server
}

func serve(t *testing.T, handler http.Handler) site {
	s := httptest.NewUnstartedServer(handler)
	s.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	// On a connection that it has used before, Go's client would itself repeat a request that has a key.
	s.Config.SetKeepAlivesEnabled(false)
	s.Start()
	t.Cleanup(s.Close)
	return site{t, s}
}

type answer struct {
	*http.Response
	text string
}

// request takes a line such as "POST /pay", and headers as pairs.
func (s site) request(line, body string, headers ...string) *http.Request {
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.URL+path, strings.NewReader(body))
	require.NoError(s.t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Add(headers[i], headers[i+1])
	}
	return request
}

func (s site) ask(line, body string, headers ...string) answer {
	s.t.Helper()
	response, err := s.Client().Do(s.request(line, body, headers...))
	require.NoError(s.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(s.t, err)
	return answer{response, string(text)}
}
