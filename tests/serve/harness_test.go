// Package serve_test checks how a server starts, reports on itself, sheds load and stops.
package serve_test

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/tenure-dev/tenure/client"
	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

var hour = durationpb.New(time.Hour)

func connect(t *testing.T, servers ...*rig.Server) *client.Client {
	t.Helper()
	var addrs []string
	for _, s := range servers {
		addrs = append(addrs, s.Addr)
	}
	return suite.Connect(t, strings.Join(addrs, ","), client.Config{DialOptions: []grpc.DialOption{suite.RenewOften()}})
}

func acquire(t *testing.T, stubs *suite.Stubs, name string) *tenurev1.Lease {
	t.Helper()
	response, err := stubs.Locks.AcquireLock(suite.Context(t), &tenurev1.AcquireLockRequest{Name: name, Ttl: hour})
	require.NoError(t, err)
	return response.GetLease()
}

func renew(t *testing.T, stubs *suite.Stubs, lease *tenurev1.Lease) error {
	_, err := stubs.Locks.RenewLock(suite.Context(t), &tenurev1.RenewLockRequest{Name: lease.GetName(), LeaseId: lease.GetLeaseId(), Ttl: hour})
	return err
}

func release(t *testing.T, stubs *suite.Stubs, lease *tenurev1.Lease) error {
	_, err := stubs.Locks.ReleaseLock(suite.Context(t), &tenurev1.ReleaseLockRequest{Name: lease.GetName(), LeaseId: lease.GetLeaseId()})
	return err
}

func getLock(t *testing.T, stubs *suite.Stubs) error {
	_, err := stubs.Locks.GetLock(suite.Context(t), &tenurev1.GetLockRequest{Name: "a"})
	return err
}

func waitFor(t *testing.T, stubs *suite.Stubs, name string) error {
	_, err := stubs.Locks.AcquireLock(suite.Context(t), &tenurev1.AcquireLockRequest{Name: name, Wait: hour})
	return err
}

func background(call func() error) <-chan error {
	done := make(chan error, 1)
	go func() { done <- call() }()
	return done
}

func admin(t *testing.T, s *rig.Server, path string) (int, string) {
	t.Helper()
	response, err := http.Get("http://" + s.AdminAddr + path)
	require.NoError(t, err)
	defer response.Body.Close()
	var body strings.Builder
	_, err = io.Copy(&body, response.Body)
	require.NoError(t, err)
	return response.StatusCode, body.String()
}

// metrics gives the value of each series.
func metrics(t *testing.T, s *rig.Server) map[string]float64 {
	t.Helper()
	_, page := admin(t, s, "/metrics")
	values := map[string]float64{}
	for line := range strings.Lines(page) {
		if series, value, _ := strings.Cut(strings.TrimSpace(line), " "); strings.HasPrefix(series, "tenure_") {
			var err error
			values[series], err = strconv.ParseFloat(value, 64)
			require.NoError(t, err)
		}
	}
	return values
}

func awaitMetric(t *testing.T, s *rig.Server, series string, want int) {
	t.Helper()
	rig.Eventually(t, series+" to be "+strconv.Itoa(want), func() bool {
		value, ok := metrics(t, s)[series]
		return ok && value == float64(want)
	})
}

// run runs a program to its end.
func run(t *testing.T, options rig.ProcessOptions) (code int, output string) {
	t.Helper()
	p := rig.StartProcess(t, options)
	return p.Wait(), p.Output()
}

// failToServe runs a server that must not start.
func failToServe(t *testing.T, env []string, args ...string) (code int, output string) {
	t.Helper()
	args = append([]string{"serve", "--listen=127.0.0.1:0", "--admin-listen=off"}, args...)
	return run(t, rig.ProcessOptions{Binary: rig.Build(t, "./cmd/tenure"), Args: args, Env: env})
}

func projectFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(rig.Root(t), path))
	require.NoError(t, err)
	return string(data)
}
