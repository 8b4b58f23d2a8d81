package cli

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

func TestLockRunDuringARecoveryHold(t *testing.T) {
	t.Parallel()
	ctx, redis := t.Context(), rig.StartRedis(t, rig.RedisOptions{})
	server := suite.StartServer(t, "--redis", redis.URL(), "--recovery-period", "1h")
	cli := tenure{t, []string{"TENURE_SERVER=" + server.Addr}}
	cli.ok(shell("lock run job", "true")...)
	require.NoError(t, redis.Client.FlushAll(ctx).Err())

	require.Regexp(t, `granted for \d+[hm].*Redis has lost writes`, cli.exits(69, shell("lock run --wait 0 job", "true")...).Stderr())

	term := cli.onTerminal("tenure lock run job -- true")
	term.expect("Redis has lost writes")
	require.NoError(t, redis.Client.Del(ctx, redis.Client.Keys(ctx, "tenure:v1:{*}:hold").Val()...).Err())
	term.expect("exit 0")
}
