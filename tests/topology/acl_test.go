package topology

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

// documentedACL reads the rules in docs/redis.md, with the additions in the named rows of its table.
func documentedACL(t *testing.T, rows ...string) []string {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(rig.Root(t), "docs", "redis.md"))
	require.NoError(t, err)
	patterns := []string{"ACL SETUSER tenure on >PASSWORD ([^`]+)`"}
	for _, row := range rows {
		patterns = append(patterns, regexp.QuoteMeta("| "+row+" | `")+"([^`]+)`")
	}
	var rules []string
	for _, pattern := range patterns {
		match := regexp.MustCompile(pattern).FindSubmatch(page)
		require.NotNil(t, match, "the page has no %s", pattern)
		rules = append(rules, strings.Fields(strings.ReplaceAll(string(match[1]), `\|`, "|"))...)
	}
	return rules
}

func restricted(options rig.RedisOptions, rules ...string) rig.RedisOptions {
	options.User, options.Password, options.Rules = "tenure", "secret", strings.Join(rules, " ")
	return options
}

// requireNothingDenied also sees the refusals that the server passes over, such as that of a hint.
func requireNothingDenied(t *testing.T, nodes []*rig.Redis) {
	t.Helper()
	for _, node := range nodes {
		require.Empty(t, do(t, node, "ACL", "LOG"))
	}
}

func TestDocumentedACLIsEnoughAndHasNothingToSpare(t *testing.T) {
	onEveryBuild(t, func(t *testing.T, build rig.RedisOptions) {
		rules := documentedACL(t, "Replicas, a Sentinel URL or a Cluster", "A database other than 0")
		pair := rig.StartPair(t, restricted(build, rules...))
		do(t, pair.Primary, "CONFIG", "RESETSTAT")
		s := serve(t, pair.Primary.URL()+"/1", "--acks", "auto", "--min-replicas", "1")
		s.takeTour()
		s.queueBehind(s.lock("a"))()

		requireNothingDenied(t, pair.Nodes)
		used := do(t, pair.Primary, "INFO", "commandstats").(string)
		for _, rule := range rules {
			if command, ok := strings.CutPrefix(rule, "+"); ok && !slices.Contains(scriptCommands(t), command) {
				assert.Contains(t, used, "cmdstat_"+command+":")
			}
		}
	})
}

// scriptCommands finds the commands in all Lua files, including those on branches that no tour takes.
func scriptCommands(t *testing.T) (commands []string) {
	t.Helper()
	call := regexp.MustCompile(`redis\.p?call\('(\w+)'`)
	for _, file := range rig.LuaFiles(t) {
		source, err := os.ReadFile(filepath.Join(rig.Root(t), file))
		require.NoError(t, err)
		for _, match := range call.FindAllStringSubmatch(string(source), -1) {
			commands = append(commands, strings.ToLower(match[1]))
		}
	}
	require.NotEmpty(t, commands)
	return commands
}

func TestDocumentedACLCoversEveryScript(t *testing.T) {
	t.Parallel()
	rules := documentedACL(t)
	for _, command := range scriptCommands(t) {
		require.Contains(t, rules, "+"+command)
	}
}

func TestDoctorAcceptsTheDocumentedACL(t *testing.T) {
	t.Parallel()
	node := rig.StartRedis(t, restricted(rig.RedisOptions{}, documentedACL(t)...))
	doctor := rig.StartProcess(t, rig.ProcessOptions{Binary: rig.Build(t, "./cmd/tenure"), Args: []string{"doctor", "--redis", node.URL()}})
	require.Zero(t, doctor.Wait())
}

func TestDocumentedACLIsEnoughForACluster(t *testing.T) {
	t.Parallel()
	node := restricted(rig.RedisOptions{}, documentedACL(t, "Replicas, a Sentinel URL or a Cluster", "A Cluster")...)
	cluster := rig.StartCluster(t, rig.ClusterOptions{Node: node, Replicas: 1, DownAfter: rig.Patience})
	s := serve(t, cluster.URL())
	s.takeTour()
	handOver := s.queueBehind(s.lock("a"))
	cluster.MoveSlot(keyOf("a"), nil)
	handOver()
	requireNothingDenied(t, cluster.Nodes)
}

func TestDocumentedACLIsEnoughForABridge(t *testing.T) {
	t.Parallel()
	node := rig.StartRedis(t, restricted(rig.RedisOptions{}, documentedACL(t, "A bridge")...))
	s := serve(t, node.URL(), "--bridge", namespace+"=PREFIX")
	lease := s.lock("a")
	require.EqualValues(t, 1, do(t, node, "EXISTS", "PREFIXa"))
	must(s, s.Locks.RenewLock, renewing(lease))
	s.queueBehind(lease)()
	requireNothingDenied(t, []*rig.Redis{node})
}

func TestProviderDeniesCommands(t *testing.T) {
	t.Parallel()
	for denied, warning := range map[string]string{
		"-config":             "",
		"-info":               "",
		"-config -info -role": "would not tell its maxmemory-policy",
		"-wait":               "",
		"-subscribe":          "may not subscribe",
	} {
		t.Run(denied, func(t *testing.T) {
			t.Parallel()
			m := startManaged(t, restricted(rig.RedisOptions{}, "~* &* +@all", denied))
			minReplicas := "1"
			if denied == "-wait" {
				require.Contains(t, refusal(t, m.url(), "--min-replicas", minReplicas), "denies WAIT")
				minReplicas = "0"
			}
			s := serve(t, m.url(), "--min-replicas", minReplicas, "--redis-timeout", "30s")
			s.takeTour()
			s.queueBehind(s.lock("a"))()
			if warning == "" {
				require.NotContains(t, s.server.Stderr(), "WARN")
			} else {
				s.server.WaitLine(warning)
			}
		})
	}
}

func TestWaitDeniedLaterFailsCallsOpenly(t *testing.T) {
	t.Parallel()
	m := startManaged(t, restricted(rig.RedisOptions{}, "~* &* +@all"))
	s := serve(t, m.url(), "--min-replicas", "1", "--redis-timeout", "30s")
	do(t, m.Primary, "ACL", "SETUSER", "tenure", "-wait")
	err := s.send(t.Context(), acquiring("a"))
	suite.RequireReason(t, err, codes.Unavailable, pb.ErrorReason_ERROR_REASON_STORE_UNAVAILABLE)
	require.ErrorContains(t, err, "lacks a permission")
}
