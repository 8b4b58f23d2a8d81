package cli

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/client"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

func TestOnceRunOnThreeStaggeredHosts(t *testing.T) {
	t.Parallel()
	redis := rig.StartRedis(t, rig.RedisOptions{})
	a, b := suite.StartServer(t, "--redis", redis.URL()), suite.StartServer(t, "--redis", redis.URL())
	// The second host starts as the job does, and the third once it is over.
	stagger := func(kind string) (runs int, codes []int) {
		log := writeFile(t, "")
		host := func(server *rig.Server) *rig.Process {
			return tenure{t, []string{"LOG=" + log}}.start(shell(kind+" run nightly --server "+server.Addr, `echo ready | tee -a "$LOG"; sleep 0.1`)...)
		}
		first := host(a)
		first.WaitLine("ready")
		second := host(b)
		codes = []int{first.Wait(), second.Wait(), host(b).Wait()}
		data, err := os.ReadFile(log)
		require.NoError(t, err)
		return strings.Count(string(data), "ready"), codes
	}

	runs, codes := stagger("once")
	assert.Equal(t, 1, runs)
	assert.Contains(t, [][]int{{0, 75, 73}, {0, 73, 73}}, codes)

	runs, _ = stagger("lock")
	assert.Equal(t, 3, runs, "a lock alone lets each host run it")
}

func TestOnceRunTriesAgainUntilItSucceeds(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	job := shell("once run job --retention 2h", `echo $TENURE_ATTEMPT $TENURE_DOWNSTREAM_KEY; [ $TENURE_ATTEMPT = 2 ] || exit 9`)
	failed := d.exits(9, job...)
	assert.Empty(t, failed.Stderr())
	first := strings.Fields(failed.Stdout())
	require.Len(t, first, 2)
	assert.Equal(t, "1", first[0])
	assert.Equal(t, "2 "+first[1]+"\n", d.ok(job...))

	assert.Equal(t, "tenure: operation \"job\" is already done\n", d.exits(73, job...).Output())
	assert.Empty(t, d.exits(0, shell("once run job --skip-ok", "echo ran")...).Output())
	assert.Contains(t, d.exits(1, shell("once run job --skip-ok --fingerprint v2", "echo ran")...).Stderr(), "fingerprint")

	op, err := d.sdk.GetOperation(t.Context(), "job")
	require.NoError(t, err)
	assert.Contains(t, string(op.Result), "done on ")
	assert.InDelta(t, 2*time.Hour, op.Remaining, float64(10*time.Minute))
}

func TestOnceRunWhenBusy(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	first := d.start(shell("once run job", forever)...)
	first.WaitLine("ready")
	for _, wait := range []string{"0", "200ms"} {
		assert.Contains(t, d.exits(75, shell("once run job --wait "+wait, "echo ran")...).Stderr(), "running elsewhere")
	}

	interrupted := d.onTerminal(`tenure once run job --wait 1h -- true`)
	interrupted.expect(`waiting for attempt 1 of operation "job"`)
	interrupted.press("\x03")
	interrupted.expect("exit 130")

	standby := d.onTerminal(`tenure once run job --wait 1h -- sh -c 'echo took over as $TENURE_ATTEMPT'`)
	standby.expect("waiting for")
	first.Terminate()
	standby.expect("took over as 2")
	standby.expect("exit 0")
}

func TestOnceRunDoesNotTakeAStoredFailureForSuccess(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	_, err := d.sdk.Once(t.Context(), "job", client.OnceOptions{}, func(context.Context, client.Attempt) ([]byte, error) {
		return nil, client.Final(errors.New("card\x1b[2Jdeclined"))
	})
	require.ErrorIs(t, err, client.ErrFinal)
	assert.Contains(t, d.exits(1, shell("once run job --skip-ok", "echo ran")...).Stderr(), `card\x1b[2Jdeclined`)
	assert.Regexp(t, `job +failed`, d.ok("operation", "get", "job"))
}
