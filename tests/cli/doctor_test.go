package cli

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/tests/rig"
)

type diagnosis struct {
	Topology, Row string
	Nodes         []struct {
		Address, Role, Version, Eviction, Persistence string
		Reachable                                     bool
		Clock                                         *float64 `json:"clock_offset_seconds"`
	}
	Guarantees []struct {
		Name  string
		Holds bool
	}
	Problems, Warnings []struct{ What, Fix string }
}

func diagnose(t *testing.T, code int, url string, args ...string) diagnosis {
	t.Helper()
	args = append([]string{"doctor", "--json", "--redis", url}, args...)
	return decode[diagnosis](t, tenure{t: t}.exits(code, args...).Stdout())
}

func (d diagnosis) holding() (names []string) {
	for _, g := range d.Guarantees {
		if g.Holds {
			names = append(names, g.Name)
		}
	}
	return names
}

func TestDoctorOnOneNode(t *testing.T) {
	for _, build := range rig.Builds(t) {
		t.Run(build.Name, func(t *testing.T) {
			redis := rig.StartRedis(t, rig.RedisOptions{Binary: build.Binary, Unix: true})
			set := func(name, value string) { require.NoError(t, redis.Client.ConfigSet(t.Context(), name, value).Err()) }

			d := diagnose(t, 0, redis.URL())
			assert.Equal(t, "standalone", d.Topology)
			assert.Equal(t, "single durable node", d.Row)
			assert.Equal(t, []string{"restart", "full_memory", "rising_fences"}, d.holding())
			assert.Empty(t, d.Warnings)
			require.Len(t, d.Nodes, 1)
			assert.Contains(t, strings.ToLower(d.Nodes[0].Version), strings.Replace(build.Name, "-", " ", 1))
			assert.InDelta(t, 0, *d.Nodes[0].Clock, 1)
			text := tenure{t: t}.ok("doctor", "--redis", redis.URL())
			assert.Regexp(t, `(?s)Failover row: single durable node\n.*appendfsync always.*yes +Acknowledged.*Nothing to change`, text)
			assert.Zero(t, redis.Client.DBSize(t.Context()).Val())

			assert.Contains(t, fmt.Sprint(diagnose(t, 1, redis.URL(), "--min-replicas", "1").Problems), "0 of the 1 replicas")

			set("no-appendfsync-on-rewrite", "yes")
			d = diagnose(t, 1, redis.URL())
			assert.Equal(t, "no acknowledgement", d.Row)
			assert.Contains(t, fmt.Sprint(d.Problems), "redis-cli -s "+redis.Socket+" CONFIG SET appendonly yes appendfsync always no-appendfsync-on-rewrite no")

			set("appendfsync", "everysec")
			set("maxmemory-policy", "volatile-lru")
			d = diagnose(t, 1, redis.URL())
			assert.Equal(t, []string{"rising_fences"}, d.holding())
			assert.Contains(t, fmt.Sprint(d.Problems), "CONFIG SET maxmemory-policy noeviction")
			accepted := diagnose(t, 0, redis.URL(), "--allow-eviction", "--acks", "none")
			assert.Contains(t, fmt.Sprint(accepted.Warnings), "volatile-lru")
			assert.Contains(t, fmt.Sprint(accepted.Warnings), "appendfsync always")
		})
	}
}

func TestDoctorUnderSentinel(t *testing.T) {
	t.Parallel()
	group := rig.StartSentinel(t, rig.SentinelOptions{Node: rig.RedisOptions{Password: "secret", Volatile: true}, DownAfter: rig.Patience})
	for n, want := range []struct {
		row     string
		holding []string
		warning string
	}{
		{"no acknowledgement", []string{"full_memory", "rising_fences"}, "Set --min-replicas 2"},
		{"some replicas", []string{"killed_primary", "full_memory", "rising_fences"}, "a paused primary that wakes"},
		{"every replica", []string{"killed_primary", "paused_primary", "full_memory", "rising_fences"}, "restarts before a failover"},
	} {
		d := diagnose(t, 0, group.URL(), "--min-replicas", fmt.Sprint(n))
		assert.Equal(t, "Sentinel", d.Topology)
		assert.Len(t, d.Nodes, 3)
		assert.Equal(t, want.row, d.Row)
		assert.Equal(t, want.holding, d.holding())
		assert.Contains(t, fmt.Sprint(d.Warnings), want.warning)
	}
	assert.Contains(t, fmt.Sprint(diagnose(t, 1, group.URL()+"\r\n").Problems), "does not sync each write")

	// As on managed Redis, the primary alone is named.
	assert.Equal(t, "some replicas", diagnose(t, 0, group.Primary().URL(), "--min-replicas", "1").Row)
	replica := group.Replicas()[0]
	assert.Contains(t, fmt.Sprint(diagnose(t, 1, replica.URL()).Problems), "is a replica")

	require.NoError(t, replica.Client.ConfigSet(t.Context(), "replica-priority", "1").Err())
	preferred := diagnose(t, 0, group.URL(), "--min-replicas", "1")
	assert.NotContains(t, preferred.holding(), "killed_primary")
	assert.Contains(t, fmt.Sprint(preferred.Warnings), "replica-priority")

	require.NoError(t, replica.Client.ConfigSet(t.Context(), "maxmemory-policy", "allkeys-lru").Err())
	assert.Contains(t, fmt.Sprint(diagnose(t, 1, group.URL(), "--min-replicas", "2").Problems), "allkeys-lru")

	// A replica that is down can come back and be promoted, so it still counts.
	replica.Kill()
	rig.Eventually(t, "the primary to miss its replica", func() bool {
		return strings.Contains(group.Primary().Client.Info(t.Context(), "replication").Val(), "connected_slaves:1")
	})
	d := diagnose(t, 0, group.URL(), "--min-replicas", "1")
	assert.Equal(t, "some replicas", d.Row)
	assert.Contains(t, fmt.Sprint(d.Warnings), "did not answer")
	assert.Contains(t, fmt.Sprint(diagnose(t, 1, group.URL(), "--min-replicas", "2").Problems), "1 of the 2 replicas")
}

func TestDoctorOnCluster(t *testing.T) {
	t.Parallel()
	cluster := rig.StartCluster(t, rig.ClusterOptions{Node: rig.RedisOptions{}, Replicas: 1, DownAfter: rig.Patience})

	d := diagnose(t, 0, cluster.URL(), "--min-replicas", "1")
	assert.Equal(t, "Cluster", d.Topology)
	assert.Equal(t, "every replica", d.Row)
	assert.Len(t, d.Nodes, 6)
	assert.Equal(t, []string{"restart", "killed_primary", "paused_primary", "full_memory", "rising_fences"}, d.holding())
	assert.Empty(t, d.Warnings)

	d = diagnose(t, 0, cluster.URL(), "--min-replicas", "0")
	assert.Equal(t, "no acknowledgement", d.Row)
	assert.NotContains(t, d.holding(), "restart")

	primary := cluster.Primaries()[0]
	assert.Contains(t, fmt.Sprint(diagnose(t, 1, primary.URL(), "--min-replicas", "1").Problems), "redis+cluster://")
	primary.Kill()
	assert.Contains(t, fmt.Sprint(diagnose(t, 1, cluster.URL(), "--min-replicas", "1").Problems), primary.Addr+" did not answer")
}

func TestDoctorClaimsNothingThatItCannotRead(t *testing.T) {
	t.Parallel()
	redis := rig.StartRedis(t, rig.RedisOptions{User: "app", Password: "secret", Rules: "~* &* +@all -config -info -role"})
	d := diagnose(t, 0, redis.URL(), "--acks", "none")
	assert.Equal(t, "no acknowledgement", d.Row)
	assert.Equal(t, []string{"rising_fences"}, d.holding())
	for _, unread := range []string{"list its replicas", "its version", "its maxmemory-policy", "how it saves"} {
		assert.Contains(t, fmt.Sprint(d.Warnings), unread)
	}
}

// The doctor keeps a list of commands, and this holds that list to the scripts of the four core services.
func TestDoctorNamesEveryDeniedCommand(t *testing.T) {
	t.Parallel()
	used := append(commandsInScripts(t), "EVALSHA", "PING", "SUBSCRIBE", "SCAN", "WAIT")
	used = slices.DeleteFunc(used, func(command string) bool { return command == "INFO" }) // Scripts can do without it.
	for _, build := range rig.Builds(t) {
		redis := rig.StartRedis(t, rig.RedisOptions{Binary: build.Binary, User: "app", Password: "secret", Rules: "~* &* -@all +eval"})
		problems := fmt.Sprint(diagnose(t, 1, redis.URL(), "--min-replicas", "1").Problems)
		var denied []string
		for _, match := range regexp.MustCompile(`denies ([A-Z, ]+)`).FindAllStringSubmatch(problems, -1) {
			denied = append(denied, strings.Split(match[1], ", ")...)
		}
		assert.ElementsMatch(t, used, denied, build.Name)
		for rules, want := range map[string]string{
			"~other:* &* +@all": "GET", "~* &other +@all": "denies PUBLISH, SUBSCRIBE.", "~* &* +@all -eval": "denies EVAL.",
		} {
			require.NoError(t, redis.Client.ACLSetUser(t.Context(), "app", strings.Fields("resetkeys resetchannels "+rules)...).Err())
			assert.Contains(t, fmt.Sprint(diagnose(t, 1, redis.URL()).Problems), want)
		}
		require.NoError(t, redis.Client.ACLSetUser(t.Context(), "app", "resetkeys", "resetchannels", "~tenure:v1:*", "&tenure:v1:wake", "+@all").Err())
		diagnose(t, 0, redis.URL())
	}
}

func commandsInScripts(t *testing.T) (commands []string) {
	call := regexp.MustCompile(`redis\.p?call\('([A-Z]+)'`)
	require.NoError(t, filepath.WalkDir(rig.Root(t), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && regexp.MustCompile(`^(\.git|\.tools|tests|bench|recipes|node_modules)$`).MatchString(entry.Name()) {
			return fs.SkipDir
		}
		if err != nil || filepath.Ext(path) != ".lua" {
			return err
		}
		source, err := os.ReadFile(path)
		for _, match := range call.FindAllStringSubmatch(string(source), -1) {
			commands = append(commands, match[1])
		}
		return err
	}))
	require.NotEmpty(t, commands)
	slices.Sort(commands)
	return slices.Compact(commands)
}

func TestDoctorTakesTheRedisFlagsOfServe(t *testing.T) {
	t.Parallel()
	ca := rig.NewCA(t)
	cert := ca.Client("doctor")
	redis := rig.StartRedis(t, rig.RedisOptions{TLS: ca, Password: "secret", Args: []string{"--tls-auth-clients", "yes"}})
	password := writeFile(t, "secret\r\n")
	files := []string{"--redis-ca", ca.CertFile, "--redis-cert", cert.CertFile, "--redis-key", cert.KeyFile}

	assert.Equal(t, "single durable node", diagnose(t, 0, "rediss://"+redis.Addr, append(files, "--redis-password-file", password)...).Row)

	cli := tenure{t: t}
	refused := cli.exits(1, append([]string{"doctor", "--redis", "rediss://:hunter2@" + redis.Addr}, files...)...).Output()
	assert.Contains(t, refused, "refused the user name or password")
	assert.NotContains(t, refused, "hunter2")
	assert.Contains(t, cli.exits(1, "doctor", "--redis", "redis://"+rig.FreeAddr(t)).Stderr(), "cannot be reached")
	assert.Contains(t, cli.exits(2, "doctor").Stderr(), "--redis")
}
