package cache

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure-dev/tenure/client"
	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

func flagsAreSetListedAndDeleted(t *testing.T, env *suite.Env) {
	a, b := sdks(t, env)
	require.ErrorIs(t, suite.ErrorOf(b.GetFlag(env.Ctx, "shop/on")), client.ErrFlagNotFound)
	on, off := must(a.SetFlag(env.Ctx, "shop/on", client.FlagOn)), must(a.SetFlag(env.Ctx, "shop/off", client.FlagOff))
	odd := must(a.SetFlag(env.Ctx, "{1}:*\n", 0.29))
	require.WithinDuration(t, time.Now(), on.UpdatedAt, rig.Patience)
	require.Equal(t, 0.29, odd.Percent)
	require.Equal(t, on, must(b.GetFlag(env.Ctx, "shop/on")))
	require.Equal(t, []client.Flag{off, on, odd}, must(b.ListFlags(env.Ctx, "")))
	require.Equal(t, []client.Flag{off, on}, must(b.ListFlags(env.Ctx, "shop/")))

	require.True(t, must(b.DeleteFlag(env.Ctx, "shop/on")))
	require.False(t, must(b.DeleteFlag(env.Ctx, "shop/on")))
	require.Equal(t, []client.Flag{off, odd}, must(a.ListFlags(env.Ctx, "")))
}

// The buckets are those in docs/flags.md, and come from sha256sum.
func percentagesAreStable(t *testing.T, env *suite.Env) {
	c, _ := sdks(t, env)
	for subject, bucket := range map[string]int{"user-1": 7865, "user-2": 7659, "zoë": 9354, "": 7233} {
		for basisPoints, want := range map[int]bool{0: false, bucket: false, bucket + 1: true, 10_000: true} {
			flag := must(c.SetFlag(env.Ctx, "new-search", float64(basisPoints)/100))
			require.Equal(t, want, flag.Enabled(subject), "%q at %d", subject, basisPoints)
			require.Equal(t, want, must(flagsOf(env.B).GetFlag(env.Ctx, &pb.GetFlagRequest{Name: "new-search", Subject: subject})).GetEnabled())
		}
	}
}

func TestPercentagesAreEvenAndIndependent(t *testing.T) {
	var first, both int
	for i := range 10_000 {
		if subject := fmt.Sprint(i); (client.Flag{Name: "a", Percent: 25}).Enabled(subject) {
			first++
			if (client.Flag{Name: "b", Percent: 25}).Enabled(subject) {
				both++
			}
		}
	}
	require.InDelta(t, 2500, first, 150)
	require.InDelta(t, 625, both, 80)
}

func localFlagsFollowChanges(t *testing.T, env *suite.Env) {
	a, b := sdks(t, env)
	must(a.SetFlag(env.Ctx, "checkout", client.FlagOn))
	local := must(b.FollowFlags(env.Ctx))
	require.True(t, local.Enabled("checkout", "ada"))
	require.False(t, local.Enabled("unknown", "ada"))

	must(a.SetFlag(env.Ctx, "checkout", client.FlagOff))
	rig.Eventually(t, "the kill switch", func() bool { return !local.Enabled("checkout", "ada") })
	must(a.DeleteFlag(env.Ctx, "checkout"))
	rig.Eventually(t, "the deletion", func() bool { _, ok := local.Lookup("checkout"); return !ok })

	require.NoError(t, b.Close())
	require.ErrorIs(t, suite.ErrorOf(local.Confirmed()), client.ErrClosed)
}

func badFlagInput(t *testing.T, env *suite.Env) {
	c, _ := sdks(t, env)
	flags, ctx, long := flagsOf(env.A), env.Ctx, strings.Repeat("x", 513)
	for _, name := range []string{"", long} {
		suite.RequireInvalid(t, suite.ErrorOf(flags.SetFlag(ctx, &pb.SetFlagRequest{Name: name})), "name", "512")
		suite.RequireInvalid(t, suite.ErrorOf(flags.GetFlag(ctx, &pb.GetFlagRequest{Name: name})), "name", "512")
		suite.RequireInvalid(t, suite.ErrorOf(flags.DeleteFlag(ctx, &pb.DeleteFlagRequest{Name: name})), "name", "512")
	}
	for _, basisPoints := range []int32{-1, 10_001} {
		suite.RequireInvalid(t, suite.ErrorOf(flags.SetFlag(ctx, &pb.SetFlagRequest{Name: "a", BasisPoints: basisPoints})), "basis_points", "0 to 10000")
	}
	suite.RequireInvalid(t, suite.ErrorOf(flags.SetFlag(ctx, &pb.SetFlagRequest{Name: "a", RequestId: []byte("short")})), "request_id", "16")
	suite.RequireInvalid(t, suite.ErrorOf(flags.GetFlag(ctx, &pb.GetFlagRequest{Name: "a", Subject: long})), "subject", "512")
	suite.RequireInvalid(t, suite.ErrorOf(flags.ListFlags(ctx, &pb.ListFlagsRequest{Prefix: long})), "prefix", "512")
	for _, percent := range []float64{-1, 100.01, 0.001, math.NaN(), math.Inf(1)} {
		require.ErrorIs(t, suite.ErrorOf(c.SetFlag(ctx, "a", percent)), client.ErrInvalidArgument, percent)
	}
	require.Empty(t, must(c.ListFlags(ctx, "")))
}
