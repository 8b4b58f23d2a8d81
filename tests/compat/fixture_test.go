package compat

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/tenure-dev/tenure/tests/rig"
	"github.com/tenure-dev/tenure/tests/suite"
)

const requestID = "request_id"

var (
	hour = durationpb.New(time.Hour)
	// Data that is not text shows a change of encoding.
	data = []byte("data \x00\xff")
)

// fixture is a Redis and a server, on which a scene is either written or taken up again.
type fixture struct {
	*testing.T
	writing     bool
	savesMarker bool
	binary      string
	redis       *rig.Redis
	addr        string
	conn        *grpc.ClientConn
	// kept has what the scene has kept so far, or has yet to get back: a label and a text each.
	kept     [][]string
	requests int
	repeats  []func()
}

func newFixture(t *testing.T, binary string) *fixture {
	f := &fixture{T: t, binary: binary, redis: rig.StartRedis(t, rig.RedisOptions{})}
	f.addr = f.serve().Addr
	f.conn = suite.Dial(t, f.addr, "").Conn
	return f
}

func (f *fixture) serve(flags ...string) *rig.Server {
	args := append([]string{"--redis", f.redis.URL(), "--redis-timeout", "20s", "--replay-window", "10m"}, flags...)
	return rig.StartServerWith(f, rig.ServerOptions{Binary: f.binary, Args: args})
}

// keep gives the text that produce gave when the fixture was written.
func (f *fixture) keep(label string, produce func() string) string {
	f.Helper()
	if f.writing {
		text := produce()
		f.kept = append(f.kept, []string{label, text})
		return text
	}
	require.True(f, len(f.kept) > 0 && f.kept[0][0] == label, "the scene has changed since it was written, at %s", label)
	text := f.kept[0][1]
	f.kept = f.kept[1:]
	return text
}

type method[Request, Response proto.Message] = func(context.Context, Request, ...grpc.CallOption) (Response, error)

// call makes a call now, which must succeed.
func call[Request, Response proto.Message](f *fixture, m method[Request, Response], request Request) Response {
	f.Helper()
	response, err := m(f.Context(), request)
	require.NoError(f, err, "%T", request)
	return response
}

// once gives the answer that a call got when the fixture was written. It fills in a request id.
func once[Request, Response proto.Message](f *fixture, m method[Request, Response], request Request) Response {
	f.Helper()
	response, _ := answerTo(f, m, request)
	return response
}

// repeated is once for a call that the later build gets again. It must then answer the same, and change nothing.
func repeated[Request, Response proto.Message](f *fixture, m method[Request, Response], request Request) Response {
	f.Helper()
	response, then := answerTo(f, m, request)
	f.repeats = append(f.repeats, func() {
		var want, got any
		require.NoError(f, json.Unmarshal([]byte(then), &want))
		require.NoError(f, json.Unmarshal([]byte(f.format(call(f, m, request))), &got))
		require.Equal(f, want, narrow(got, want), "the repeat of %T %v", request, request)
	})
	return response
}

func answerTo[Request, Response proto.Message](f *fixture, m method[Request, Response], request Request) (response Response, text string) {
	f.Helper()
	message := request.ProtoReflect()
	f.requests++
	if field := message.Descriptor().Fields().ByName(requestID); field != nil && !message.Has(field) {
		message.Set(field, protoreflect.ValueOfBytes(fmt.Appendf(nil, "request-%08d", f.requests)))
	}
	rpc := strings.TrimSuffix(string(message.Descriptor().Name()), "Request")
	text = f.keep(rpc, func() string { return f.format(call(f, m, request)) })
	response = response.ProtoReflect().New().Interface().(Response)
	require.NoError(f, protojson.Unmarshal([]byte(text), response))
	return response, text
}

// format gives compact JSON: protojson varies its spaces on purpose.
func (f *fixture) format(message proto.Message) string {
	text, err := protojson.MarshalOptions{EmitUnpopulated: true}.Marshal(message)
	require.NoError(f, err)
	text, err = json.Marshal(json.RawMessage(text))
	require.NoError(f, err)
	return string(text)
}

var duration = regexp.MustCompile(`^[\d.]+s$`)

// narrow takes out of an answer what may differ from an earlier one: fields that were added since, and the values of
// durations, some of which follow Redis's own clock.
func narrow(now, then any) any {
	switch then := then.(type) {
	case map[string]any:
		if now, ok := now.(map[string]any); ok {
			fields := map[string]any{}
			for name := range then {
				fields[name] = narrow(now[name], then[name])
			}
			return fields
		}
	case []any:
		if now, ok := now.([]any); ok && len(now) == len(then) {
			for i := range now {
				now[i] = narrow(now[i], then[i])
			}
		}
	case string:
		if now, ok := now.(string); ok && duration.MatchString(now) && duration.MatchString(then) {
			return then
		}
	}
	return now
}

func (f *fixture) repeatCalls() {
	require.Empty(f, f.kept, "the scene has changed since it was written")
	before := f.dump()
	for _, repeat := range f.repeats {
		repeat()
	}
	require.Equal(f, before, f.dump(), "a repeat was taken for a new request")
}
