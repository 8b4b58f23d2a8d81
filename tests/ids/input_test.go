package ids

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/suite"
)

var hour = durationpb.New(time.Hour)

func badFieldsAreNamed(t *testing.T, env *suite.Env) {
	a, _ := callers(t, env)
	ctx, long, short := env.Ctx, strings.Repeat("x", 513), []byte("short")
	refused := func(field, limit string, errs ...error) {
		t.Helper()
		for _, err := range errs {
			suite.RequireInvalid(t, err, field, limit)
		}
	}
	for _, bad := range []string{"", long} {
		refused("name", "512",
			suite.ErrorOf(a.ReserveIds(ctx, &block{Name: bad})),
			suite.ErrorOf(a.TakeShortCodes(ctx, &take{Name: bad})),
			suite.ErrorOf(a.SendHeartbeat(ctx, &heartbeat{Name: bad, Member: "ada"})),
			suite.ErrorOf(a.EndPresence(ctx, &departure{Name: bad, Member: "ada"})),
			suite.ErrorOf(a.GetPresence(ctx, &pb.GetPresenceRequest{Name: bad, Member: "ada"})),
			suite.ErrorOf(a.GetPresenceCount(ctx, &pb.GetPresenceCountRequest{Name: bad})),
			suite.ErrorOf(a.ListPresence(ctx, &listing{Name: bad})))
		refused("member", "512",
			suite.ErrorOf(a.SendHeartbeat(ctx, &heartbeat{Name: name, Member: bad})),
			suite.ErrorOf(a.EndPresence(ctx, &departure{Name: name, Member: bad})),
			suite.ErrorOf(a.GetPresence(ctx, &pb.GetPresenceRequest{Name: name, Member: bad})))
	}
	refused("request_id", "16 to 128",
		suite.ErrorOf(a.ReserveIds(ctx, &block{Name: name, RequestId: short})),
		suite.ErrorOf(a.TakeShortCodes(ctx, &take{Name: name, RequestId: short})),
		suite.ErrorOf(a.EndPresence(ctx, &departure{Name: name, Member: "ada", RequestId: short})))
	refused("count", "1 to 1000000",
		suite.ErrorOf(a.ReserveIds(ctx, &block{Name: name, Count: -1})),
		suite.ErrorOf(a.ReserveIds(ctx, &block{Name: name, Count: 1_000_001})))
	refused("at_least", "0 or more", suite.ErrorOf(a.ReserveIds(ctx, &block{Name: name, AtLeast: -1})))
	refused("count", "1 to 500", suite.ErrorOf(a.TakeShortCodes(ctx, &take{Name: name, Count: 501})))
	refused("length", "2 to 32",
		suite.ErrorOf(a.TakeShortCodes(ctx, &take{Name: name, Length: 1})),
		suite.ErrorOf(a.TakeShortCodes(ctx, &take{Name: name, Length: 33})))
	for _, ttl := range []time.Duration{-time.Second, 0, 99 * time.Millisecond, 25 * time.Hour} {
		refused("ttl", "100ms to 24h", suite.ErrorOf(a.SendHeartbeat(ctx, &heartbeat{Name: name, Member: "ada", Ttl: durationpb.New(ttl)})))
	}
	refused("prefix", "512", suite.ErrorOf(a.ListPresence(ctx, &listing{Name: name, Prefix: long})))
	refused("page_size", "1 to 1000", suite.ErrorOf(a.ListPresence(ctx, &listing{Name: name, PageSize: 1001})))
	refused("page_token", "previous page",
		suite.ErrorOf(a.ListPresence(ctx, &listing{Name: name, PageToken: "!"})),
		suite.ErrorOf(a.ListPresence(ctx, &listing{Name: name, Prefix: "b", PageToken: "YWRh"})))
}
