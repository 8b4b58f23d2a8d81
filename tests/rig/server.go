package rig

import (
	"io"
	"net/http"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

// serving matches the line that tenure serve logs once it listens, in slog's
// text and JSON formats.
var serving = regexp.MustCompile(`msg=serving\b|"msg":"serving"`)

// ServerOptions varies how tenure serve is run.
type ServerOptions struct {
	// Binary is the program. The default is this module's ./cmd/tenure.
	Binary string
	// Args follow the flags that set the two addresses.
	Args []string
	// Env holds NAME=VALUE pairs to add to [Environ].
	Env []string
}

// Server is a tenure serve process.
type Server struct {
	*Process
	// Addr serves gRPC.
	Addr string
	// AdminAddr serves metrics and probes.
	AdminAddr string
}

// StartServer runs tenure serve with args on free ports, and returns once it
// is serving.
func StartServer(t testing.TB, args ...string) *Server {
	t.Helper()
	return StartServerWith(t, ServerOptions{Args: args})
}

// StartServerWith is [StartServer] with another binary or more environment.
func StartServerWith(t testing.TB, opts ServerOptions) *Server {
	t.Helper()
	s := &Server{Addr: FreeAddr(t), AdminAddr: FreeAddr(t)}
	s.Process = StartProcess(t, s.command(t, opts))
	s.waitMatch(serving)
	return s
}

func (s *Server) command(t testing.TB, opts ServerOptions) ProcessOptions {
	t.Helper()
	if opts.Binary == "" {
		opts.Binary = Build(t, "./cmd/tenure")
	}
	args := append([]string{"serve", "--listen", s.Addr, "--admin-listen", s.AdminAddr}, opts.Args...)
	return ProcessOptions{Binary: opts.Binary, Args: args, Env: opts.Env}
}

// RestartWith is Restart with another binary or other flags.
func (s *Server) RestartWith(opts ServerOptions) {
	s.t.Helper()
	s.opts = s.command(s.t, opts)
	s.Restart()
}

// Metric adds up the series whose name and labels begin with a match of pattern.
func (s *Server) Metric(pattern string) (sum float64) {
	s.t.Helper()
	response, err := http.Get("http://" + s.AdminAddr + "/metrics")
	require.NoError(s.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(s.t, err)
	for _, match := range regexp.MustCompile(`(?m)^`+pattern+`.* (\S+)$`).FindAllSubmatch(text, -1) {
		value, err := strconv.ParseFloat(string(match[len(match)-1]), 64)
		require.NoError(s.t, err)
		sum += value
	}
	return sum
}

// Restart kills the server, if it has not ended, and returns once a new one is
// serving on the same addresses.
func (s *Server) Restart() {
	s.t.Helper()
	s.Process.Restart()
	s.waitMatch(serving)
}
