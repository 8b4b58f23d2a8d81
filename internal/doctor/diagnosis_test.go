package doctor

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tenure-dev/tenure/internal/engine"
)

// Real nodes on one machine share a clock and are new enough, so these findings are tested on a survey.
func TestDoctorJudgesClocksAndVersions(t *testing.T) {
	node := func(address, version string, offset, doubt time.Duration) member {
		return member{
			address: address, product: "Redis", version: version, eviction: "noeviction",
			appendOnly: "yes", appendFsync: "always", online: []string{"b"}, onlineKnown: true, maxMemory: 1, offset: offset, offsetError: doubt,
		}
	}
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		primary, replica member
		finding          string
		fencesRise       bool
	}{
		"in step":      {node("a", "7.0.15", 0, ms), node("b", "10.0.0", 50*ms, ms), "", true},
		"a slow reply": {node("a", "8.8.0", 0, ms), node("b", "8.8.0", 400*ms, 500*ms), "", true},
		"behind":       {node("a", "8.8.0", 0, ms), node("b", "8.8.0", -500*ms, ms), "b is 500ms behind", false},
		"ahead":        {node("a", "8.8.0", 0, ms), node("b", "8.8.0", 500*ms, ms), "b is 500ms ahead", false},
		"both off":     {node("a", "8.8.0", 9000*ms, ms), node("b", "8.8.0", 9000*ms, ms), "from this machine's by 9s", true},
		"too old":      {node("a", "8.8.0", 0, ms), node("b", "6.2.14", 0, ms), "b runs Redis 6.2.14", true},
	} {
		t.Run(name, func(t *testing.T) {
			shards := []shard{{listed: engine.Shard{ReplicasListed: true}, primary: c.primary, replicas: []member{c.replica}}}
			d := check(survey{topology: "Sentinel", shards: shards, thorough: true}, fixed(1)).diagnosis()
			findings := append(d.Problems, d.Warnings...)
			assert.Equal(t, c.finding == "", len(findings) == 0, findings)
			assert.Contains(t, fmt.Sprint(findings), c.finding)
			assert.Equal(t, c.fencesRise, d.Guarantees[len(d.Guarantees)-1].Holds)
		})
	}
	shards := []shard{{primary: node("a", "8.8.0", 0, ms)}, {primary: node("b", "8.8.0", 500*ms, ms)}}
	assert.Contains(t, fmt.Sprint(check(survey{topology: "Cluster", shards: shards, thorough: true}, fixed(0)).diagnosis().Warnings), "a and b differ by 500ms")
}
