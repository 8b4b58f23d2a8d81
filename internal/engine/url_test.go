package engine

import (
	"crypto/tls"
	"log/slog"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/tests/rig"
)

const awkwardPassword = "p@ss:/?#%&+=word"

func TestConnectsByEveryKindOfURL(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]rig.RedisOptions{
		"password":  {Password: awkwardPassword},
		"ACL user":  {User: "tenure", Password: awkwardPassword},
		"unix":      {Unix: true},
		"unix user": {Unix: true, User: "tenure", Password: awkwardPassword},
	} {
		t.Run(name, func(t *testing.T) {
			node := rig.StartRedis(t, options)
			e := open(t, Config{URL: node.URL() + "?db=3\r\n"})
			run(t, e, on(countScript, "a"))
			require.Contains(t, tell(t, node, "INFO", "keyspace"), "db3:keys=2")
			requireWakeUps(t, e, "topic")
		})
	}
}

func TestConnectionLifetimeReachesTheDataNodesInEveryTopology(t *testing.T) {
	address := rig.FreeAddr(t)
	for _, prefix := range []string{"redis://" + address + "?", "redis+cluster://" + address + "?", "redis+sentinel://" + address + "?master_name=m&"} {
		e, err := New(Config{URL: prefix + "conn_max_lifetime=1h", Logger: slog.New(slog.DiscardHandler)})
		require.NoError(t, err)
		e.Close()
		require.Equal(t, time.Hour, e.dialer.(*socketDialer).options.ConnMaxLifetime, prefix)
	}
}

func TestTLSVerifiesBothSides(t *testing.T) {
	t.Parallel()
	ca := rig.NewCA(t)
	node := rig.StartRedis(t, rig.RedisOptions{TLS: ca, Args: []string{"--tls-auth-clients", "yes"}})
	using := func(want *tls.Config) Config {
		return Config{URL: node.URL(), TLS: func(c *tls.Config) { c.RootCAs, c.Certificates = want.RootCAs, want.Certificates }}
	}
	requireWakeUps(t, open(t, using(ca.ClientConfig(ca.Client("tenure")))), "topic")

	_, err := tryOpen(t, using(ca.ClientConfig()))
	require.ErrorContains(t, err, "Redis cannot be reached")
	_, err = tryOpen(t, Config{URL: node.URL()})
	require.ErrorContains(t, err, "unknown authority")
	_, err = New(Config{URL: "redis://" + node.Addr, TLS: func(*tls.Config) {}})
	require.ErrorContains(t, err, "rediss")
}

func TestNewConnectionsUseTheNewPassword(t *testing.T) {
	t.Parallel()
	node := rig.StartRedis(t, rig.RedisOptions{User: "tenure", Password: "old"})
	var password atomic.Value
	password.Store("old")
	e := open(t, Config{URL: "redis://tenure@" + node.Addr, Password: func() string { return password.Load().(string) }})
	tell(t, node, "ACL", "SETUSER", "tenure", "resetpass", ">new")
	password.Store("new")
	tell(t, node, "CLIENT", "KILL", "USER", "tenure")
	run(t, e, on(countScript, "a"))
}

func TestSentinelsAndNodesHavePasswordsOfTheirOwn(t *testing.T) {
	t.Parallel()
	group := rig.StartSentinel(t, rig.SentinelOptions{Replicas: 1, DownAfter: rig.Patience, Node: rig.RedisOptions{User: "tenure", Password: awkwardPassword}})
	for _, sentinel := range group.Sentinels {
		tell(t, sentinel, "ACL", "SETUSER", "finder", "on", ">other", "&*", "+sentinel", "+subscribe", "+ping")
		tell(t, sentinel, "ACL", "SETUSER", "default", "resetpass", ">nobody")
	}
	url := strings.Replace(group.URL(), "://", "://finder:other@", 1)
	requireWakeUps(t, open(t, Config{URL: url, Policy: oneReplica}), "topic")

	_, err := tryOpen(t, Config{URL: strings.Replace(url, "master_name=", "master_name=mis", 1), Policy: oneReplica})
	require.ErrorContains(t, err, "the sentinels know no primary of that name")
}

// These are only parsed. Nothing may be dialled, least of all a host that is a piece of the password.
func TestBadURLIsRefusedWithoutItsPassword(t *testing.T) {
	t.Parallel()
	for url, want := range map[string]string{
		"redis://user:hunter2%zz@HOST":                       "percent-encoded",
		"redis://user:hunter2/x@HOST":                        "percent-encoded",
		"redis://HOST/hunter2@HOST":                          "percent-encoded",
		"redis://HOST?hunter2@HOST":                          "percent-encoded",
		"redis://HOST#hunter2@HOST":                          "percent-encoded",
		"redis://HOST?password=hunter2":                      "known options",
		"redis://HOST?db=1;hunter2":                          "known options",
		"redis://HOST?dial_timeout=hunter2":                  "known options",
		"unix://HOST/hunter2@/redis.sock":                    "percent-encoded",
		"redis+sentinel://HOST?master_name=a&addr=hunter2":   "known options",
		"redis+sentinel://HOST?master_name=a&password=hun#2": "percent-encoded",
		"redis+sentinel://:hunter2@HOST":                     "master_name",
		"redis+cluster://:hunter2@HOST/3":                    "does not parse",
		"redis+cluster://HOST?addr=hunter2":                  "known options",
		"hunter2://HOST":                                     "must begin with",
		"user:hunter2@HOST":                                  "must begin with",
		"redis+ring://:hunter2@HOST":                         "must begin with",
	} {
		_, err := New(Config{URL: strings.ReplaceAll(url, "HOST", rig.FreeAddr(t))})
		require.ErrorContains(t, err, want, url)
		require.NotContains(t, err.Error(), "hun", url)
	}
}

func TestURLWithoutAHostIsNotTakenForLocalhost(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"redis://", "redis:password@host", "redis:///1", "rediss://:password@"} {
		u, err := url.Parse(text)
		require.NoError(t, err)
		require.False(t, fullyUsed(u, ""), text)
	}
}

func TestFailedStartNamesTheCauseButNotThePassword(t *testing.T) {
	t.Parallel()
	node := rig.StartRedis(t, rig.RedisOptions{Password: "hunter2"})
	for url, want := range map[string]string{
		"redis://:hunter2@" + rig.FreeAddr(t):   "connection refused",
		"redis://:hunter3@" + node.Addr:         "refused the user name or password",
		"redis://" + node.Addr:                  "wants a password",
		"redis://:hunter2@" + node.Addr + "/99": "no database of that number",
		"redis+cluster://:hunter2@" + node.Addr: "this Redis is not a Cluster",
		"redis+cluster://:hunter3@" + node.Addr: "refused the user name or password",
	} {
		_, err := tryOpen(t, Config{URL: url})
		require.ErrorContains(t, err, want, url)
		require.NotContains(t, err.Error(), "hunter", url)
	}
}
