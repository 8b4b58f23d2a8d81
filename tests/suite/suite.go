// Package suite runs black-box service tests on every back end that Tenure supports.
package suite

import (
	"context"
	"crypto/rand"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/tenure-dev/tenure/client"
	"github.com/tenure-dev/tenure/tests/rig"
)

// Env is what one case works with. Cases share the servers, but not their records.
type Env struct {
	// Ctx is the case's [Context].
	Ctx context.Context
	// Backend names the back end, as TENURE_TEST_BACKENDS does.
	Backend string
	// Namespace is the case's own.
	Namespace string
	// A and B reach two server processes. The embedded store has only one, so there B is A.
	A, B *Stubs
	// Addrs are the gRPC addresses of the servers.
	Addrs []string
}

// Run runs every case on each back end, as a subtest named after its function. Cases and back ends are all parallel,
// so they run after the caller has returned: a Cluster takes seconds to form, and nothing need wait for that.
// TENURE_TEST_BACKENDS, a comma-separated list of names, narrows the back ends.
func Run(t *testing.T, cases ...func(*testing.T, *Env)) {
	t.Helper()
	run(t, rig.Build(t, "./cmd/tenure"), cases)
}

func run(t *testing.T, binary string, cases []func(*testing.T, *Env)) {
	t.Helper()
	for _, b := range chosenBackends(t) {
		t.Run(b.name, func(t *testing.T) {
			t.Parallel()
			addrs := b.startServers(t, binary)
			for _, test := range cases {
				t.Run(nameOf(test), func(t *testing.T) {
					t.Parallel()
					test(t, newEnv(t, b.name, addrs))
				})
			}
		})
	}
}

func newEnv(t *testing.T, backend string, addrs []string) *Env {
	t.Helper()
	env := &Env{Ctx: Context(t), Backend: backend, Namespace: "case-" + rand.Text()[:12], Addrs: addrs}
	env.A = Dial(t, addrs[0], env.Namespace)
	env.B = env.A
	if len(addrs) > 1 {
		env.B = Dial(t, addrs[1], env.Namespace)
	}
	return env
}

// SDK makes a client in the namespace, as [Connect] does.
func (e *Env) SDK(t *testing.T, address string) *client.Client {
	t.Helper()
	return Connect(t, address, client.Config{Namespace: e.Namespace})
}

func nameOf(function any) string {
	name := runtime.FuncForPC(reflect.ValueOf(function).Pointer()).Name()
	return name[strings.LastIndex(name, ".")+1:]
}
