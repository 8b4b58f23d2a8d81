package cli

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/tests/rig"
)

// grpcurl has no proto files, and knows only what the server's reflection tells it.
type grpcurl struct {
	t       *testing.T
	address string
}

type object = map[string]any

func (g grpcurl) run(args ...string) *rig.Process {
	p := rig.StartProcess(g.t, rig.ProcessOptions{Binary: rig.Tool(g.t, "grpcurl"), Args: append([]string{"-plaintext"}, args...)})
	p.Wait()
	return p
}

func (g grpcurl) send(method, request string, args ...any) *rig.Process {
	return g.run("-d", fmt.Sprintf(request, args...), g.address, "tenure.v1."+method)
}

func (g grpcurl) call(method, request string, args ...any) (reply object) {
	g.t.Helper()
	p := g.send(method, request, args...)
	require.Equal(g.t, 0, p.Wait(), p.Output())
	require.NoError(g.t, json.Unmarshal([]byte(p.Stdout()), &reply))
	return reply
}

func TestEveryServiceWorksFromGrpcurl(t *testing.T) {
	t.Parallel()
	g := grpcurl{t, deploy(t).server.Addr}
	services := g.run(g.address, "list").Stdout()
	for _, name := range []string{"Lock", "Idempotency", "Session", "Token"} {
		assert.Contains(t, services, "tenure.v1."+name+"Service\n")
	}

	lease := g.call("LockService/AcquireLock", `{"name": "job", "ttl": "600s"}`)["lease"].(object)
	assert.Regexp(t, `(?s)Aborted.*ERROR_REASON_LOCK_HELD`, g.send("LockService/AcquireLock", `{"name": "job"}`).Stderr())
	renewed := g.call("LockService/RenewLock", `{"name": "job", "lease_id": %q}`, lease["leaseId"])["lease"].(object)
	assert.Equal(t, lease["fence"], renewed["fence"])
	assert.Equal(t, object{"released": true}, g.call("LockService/ReleaseLock", `{"name": "job", "lease_id": %q}`, lease["leaseId"]))

	claim := g.call("IdempotencyService/BeginOperation", `{"key": "pay"}`)["started"].(object)
	g.call("IdempotencyService/CompleteOperation", `{"key": "pay", "claim_id": %q, "result": "b2s="}`, claim["claimId"])
	assert.Equal(t, object{"completed": object{"result": "b2s="}}, g.call("IdempotencyService/BeginOperation", `{"key": "pay"}`))

	cookie := g.call("SessionService/CreateSession", `{"subject": "alice"}`)["token"]
	assert.Equal(t, "alice", g.call("SessionService/GetSession", `{"token": %q}`, cookie)["session"].(object)["subject"])
	g.call("SessionService/RevokeSession", `{"token": %q}`, cookie)
	assert.Contains(t, g.send("SessionService/GetSession", `{"token": %q}`, cookie).Stderr(), "ERROR_REASON_SESSION_NOT_FOUND")

	token := g.call("TokenService/IssueToken", `{"purpose": "reset", "payload": "b2s="}`)["token"]
	assert.Equal(t, object{"payload": "b2s="}, g.call("TokenService/ConsumeToken", `{"purpose": "reset", "token": %q}`, token))
	assert.Contains(t, g.send("TokenService/ConsumeToken", `{"purpose": "reset", "token": %q}`, token).Stderr(), "ERROR_REASON_TOKEN_NOT_FOUND")
}
