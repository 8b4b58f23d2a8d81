package rig

import (
	"regexp"
	"testing"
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
	if opts.Binary == "" {
		opts.Binary = Build(t, "./cmd/tenure")
	}
	s := &Server{Addr: FreeAddr(t), AdminAddr: FreeAddr(t)}
	args := append([]string{"serve", "--listen", s.Addr, "--admin-listen", s.AdminAddr}, opts.Args...)
	s.Process = StartProcess(t, ProcessOptions{Binary: opts.Binary, Args: args, Env: opts.Env})
	s.waitMatch(serving)
	return s
}

// Restart kills the server, if it has not ended, and returns once a new one is
// serving on the same addresses.
func (s *Server) Restart() {
	s.t.Helper()
	s.Process.Restart()
	s.waitMatch(serving)
}
