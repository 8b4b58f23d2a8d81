package security_test

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/status"

	"github.com/tenure-dev/tenure/internal/auth"
	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

// transcript gathers all that an observer could see.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (tr *transcript) add(values ...any) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	fmt.Fprintln(&tr.text, values...)
}

func (tr *transcript) contains(text string) bool {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return strings.Contains(tr.text.String(), text)
}

// ServeHTTP collects traces.
func (tr *transcript) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	tr.add(string(body))
}

// Every method is called as it succeeds, as it fails for its records, for its key and for bad input, and as it fails
// when Redis holds the wrong type of value and when Redis refuses the user.
func TestNoSecretReachesALogErrorMetricOrTrace(t *testing.T) {
	t.Parallel()
	var seen transcript
	collector := httptest.NewServer(&seen)
	defer collector.Close()
	keys, password := newKeyFile(t), rand.Text()
	key := keys.add(t, auth.KeySpec{Name: "oncall", Namespace: "default", Operator: true})
	redis := rig.StartRedis(t, rig.RedisOptions{User: "tenure", Password: password})
	s := suite.StartServerWith(t, rig.ServerOptions{
		Args: []string{"--redis", redis.URL(), keys.flag(), "--log-level=debug"},
		Env:  []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + collector.URL, "OTEL_BSP_SCHEDULE_DELAY=50"},
	})
	stubs, secrets := suite.Dial(t, s.Addr, ""), []string{key, password}
	try := func(m rpc, r records, key, namespace string) {
		_, err := m.call(as(t, key, "tenure-namespace", namespace), stubs, r.request(t, m))
		seen.add(status.Convert(err).Proto())
	}

	var r records
	methods := listMethods(as(t, key), t, stubs)
	for _, m := range methods {
		ns := string(m.FullName())
		r = makeRecords(as(t, key, "tenure-namespace", ns), t, stubs)
		secrets = append(secrets, r.payload, r.requestID, r.leaseID, r.claimID, r.session, r.token, r.code)
		try(m, r, key, ns)
		try(m, r, key, ns)
		try(m, r, key, "elsewhere")
		try(m, r, key+"x", ns)
		try(m, r.oversized(), key, ns)
		spoil(t, redis, ns)
		try(m, r, key, ns)
	}
	require.NoError(t, redis.Client.ACLSetUser(t.Context(), "tenure", "-@all").Err())
	for _, m := range methods {
		try(m, r, key, "default")
	}
	s.WaitLine("Redis is not usable")
	seen.add(admin(t, s, "/readyz", ""))
	seen.add(admin(t, s, "/metrics", ""))
	rig.Eventually(t, "traces", func() bool { return seen.contains("rpc.method") })
	require.Zero(t, s.Terminate())
	seen.add(s.Output())

	for _, sign := range []string{"tenure_calls_total", "call failed", "operator call", "ERROR_REASON_LEASE_LOST", "must be at most"} {
		require.True(t, seen.contains(sign), "the transcript lacks %q", sign)
	}
	for _, secret := range secrets {
		for _, form := range []string{secret, hex.EncodeToString([]byte(secret)), base64.RawStdEncoding.EncodeToString([]byte(secret))} {
			assert.False(t, seen.contains(form), "%s was shown", form)
		}
	}
}

func (r records) oversized() records {
	for _, secret := range []*string{&r.payload, &r.leaseID, &r.claimID, &r.session, &r.token, &r.code} {
		*secret += strings.Repeat("x", 70<<10)
	}
	return r
}

// spoil turns each key of a namespace into a list, which no script expects.
func spoil(t *testing.T, redis *rig.Redis, namespace string) {
	t.Helper()
	for key := range dump(t, redis, namespace) {
		require.NoError(t, redis.Client.Del(t.Context(), key).Err())
		require.NoError(t, redis.Client.RPush(t.Context(), key, "x").Err())
	}
}

func TestABadRedisURLDoesNotShowItsPassword(t *testing.T) {
	t.Parallel()
	addr := rig.FreeAddr(t)
	for _, url := range []string{"redis://:hunter2@" + addr, "redis://:hunter2%zz@" + addr, "http://:hunter2@" + addr, "redis://" + addr + "/hunter2"} {
		require.NotContains(t, refusal(t, "--redis", url), "hunter2")
	}
}

func TestAnOperatorsChangesAreLoggedAsText(t *testing.T) {
	t.Parallel()
	const text = "a\nlevel=ERROR msg=forged \x1b[2J\"\r"
	for _, format := range []string{"text", "json"} {
		keys := newKeyFile(t)
		appKey := keys.add(t, auth.KeySpec{Name: "app", Namespace: "shop"})
		oncallKey := keys.add(t, auth.KeySpec{Name: "oncall", Namespace: "default", Operator: true})
		s := suite.StartServer(t, keys.flag(), "--log-format", format)
		stubs, app, oncall := suite.Dial(t, s.Addr, ""), as(t, appKey), as(t, oncallKey, "tenure-namespace", "shop")
		lock, err := stubs.Locks.AcquireLock(app, &tenurev1.AcquireLockRequest{Name: text})
		require.NoError(t, err)
		_, err = stubs.Operations.BeginOperation(app, &tenurev1.BeginOperationRequest{Key: text})
		require.NoError(t, err)
		before := len(s.Stderr())

		require.NoError(t, getLock(oncall, stubs))
		_, err = stubs.Locks.RevokeLock(oncall, &tenurev1.RevokeLockRequest{Name: text, Fence: lock.GetLease().GetFence(), Reason: text})
		require.NoError(t, err)
		_, err = stubs.Operations.DeleteOperation(oncall, &tenurev1.DeleteOperationRequest{Key: text})
		require.NoError(t, err)
		_, err = stubs.Sessions.RevokeAllSessions(oncall, &tenurev1.RevokeAllSessionsRequest{Subject: text})
		require.NoError(t, err)

		lines := strings.Split(strings.TrimSpace(s.Stderr()[before:]), "\n")
		require.Len(t, lines, 3)
		for i, what := range []string{"lock revoked", "operation deleted", "RevokeAllSessions"} {
			assert.Contains(t, lines[i], what)
			assert.Regexp(t, `key\W+oncall\W+namespace\W+shop`, lines[i])
			assert.NotRegexp(t, `[[:cntrl:]]`, lines[i])
			assert.Equal(t, format == "json", json.Valid([]byte(lines[i])))
		}
	}
}
