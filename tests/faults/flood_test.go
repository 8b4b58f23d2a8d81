package faults

import (
	"context"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/isolation/worst"
	"github.com/tenure-dev/tenure/tests/rig"
)

// floodedMethods store little, so a flood of them leaves a replica able to keep up. RenewLock shares the workloads' lane.
var floodedMethods = []string{"AddCounter", "GetCounters", "ListFlags", "ListStandings", "GetShardedCounter", "RenewLock"}

// flood makes the worst call of one method on every server, from another namespace. Deployments share the machine, and one
// that starved another's primary would cause a failover that nobody planned. So a flood has few callers.
func flood(d *deployment) {
	ctx, cancel := context.WithCancel(d.t.Context())
	defer cancel()
	var conns []*grpc.ClientConn
	for _, server := range d.servers {
		conn := worst.Dial(d.t, server.Addr, 1)[0]
		defer conn.Close()
		conns = append(conns, conn)
	}
	c := worst.Of(pick(d, floodedMethods))[0]
	// A configuration that may forget can still lose the flood's leases, in the wake of an earlier failover.
	c.Callers, c.Answers = 32, []pb.ErrorReason{pb.ErrorReason_ERROR_REASON_LEASE_LOST}
	site := worst.NewSite(ctx, d.t, conns[0])
	site.Most = 200
	f := site.Prepare(c).Flood(conns)
	defer func() { require.NoError(d.t, f.Stop(), "a flood of %s", c.Method) }()
	rig.Eventually(d.t, "a call of the flood to be answered", func() bool { return f.Done.Load() > 0 })
	d.linger()
}
