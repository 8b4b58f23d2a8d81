// Package limits tests Tenure with arbitrary requests, and with very many.
package limits

import (
	"math"
	"reflect"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/tenure-dev/tenure/proto/tenure/v1"
	"github.com/tenure-dev/tenure/tests/suite"
)

// generator turns a fuzzer's bytes into requests. Random values alone would never get past validation, so it also
// reuses the values of the calls that succeeded, by field name: a lease's id with its name, a token with its purpose.
type generator struct {
	data  []byte
	known []values
	from  values // the earlier call that the present request follows
}

type values map[protoreflect.Name]protoreflect.Value

var (
	oddTexts = []string{
		"", "a", "b", " ", "\x00", "\r\n", "{", "}:", "{0}", "*", "[", `\`, "%s%d", "0", "-1", "1e309", "é\u202e😀", "e30", "bnVsbA",
		"') redis.call('flushall') --", "tenure:v1:{0}:fence", "watch", strings.Repeat("A", 22), strings.Repeat("_", 43),
	}
	oddSizes   = []int{15, 16, 128, 129, 512, 513, 4 << 10, 4<<10 + 1, 64 << 10, 64<<10 + 1}
	oddNumbers = []int64{
		0, 1, 2, 4, 12, -1, 100, 1000, 1001, 10_000, 86_400, 999_999_999, 1e9, 1 << 53, 1<<53 + 1, 315_576_000_001,
		math.MaxInt32, math.MinInt32, math.MaxInt64, math.MinInt64,
	}
)

// number consumes a byte, and is 0 once there are none.
func (g *generator) number(below int) int {
	if len(g.data) == 0 {
		return 0
	}
	n := int(g.data[0])
	g.data = g.data[1:]
	return n % below
}

func pick[T any](g *generator, from []T) T { return from[g.number(len(from))] }

// request makes a message that is plausible but for a few odd fields, often none.
func (g *generator) request(kind protoreflect.MessageDescriptor) proto.Message {
	g.from = g.precedent(kind)
	return g.message(kind, 0).Interface()
}

// precedent picks among the recent calls that share the most field names with a request.
func (g *generator) precedent(kind protoreflect.MessageDescriptor) values {
	best, most := []values{nil}, 1
	for _, call := range g.known[max(0, len(g.known)-200):] {
		shared := 0
		for name := range call {
			if field := kind.Fields().ByName(name); field != nil && field.Kind() == protoreflect.StringKind {
				shared++
			}
		}
		if shared > most {
			best, most = nil, shared
		}
		if shared == most {
			best = append(best, call)
		}
	}
	return best[len(best)-1-g.number(min(len(best), 4))]
}

func (g *generator) message(kind protoreflect.MessageDescriptor, depth int) protoreflect.Message {
	m := dynamicpb.NewMessage(kind)
	for i := range kind.Fields().Len() {
		switch field := kind.Fields().Get(i); {
		case depth > 4:
		case field.IsMap():
			for range g.number(3) {
				m.Mutable(field).Map().Set(g.odd(field.MapKey(), depth).MapKey(), g.odd(field.MapValue(), depth))
			}
		case field.IsList():
			for range g.number(4) {
				m.Mutable(field).List().Append(g.odd(field, depth))
			}
		default:
			if value := g.value(field, depth); value.IsValid() {
				m.Set(field, value)
			}
		}
	}
	return m
}

// value is invalid for a field that stays unset.
func (g *generator) value(field protoreflect.FieldDescriptor, depth int) protoreflect.Value {
	known, isText := g.from[field.Name()], field.Kind() == protoreflect.StringKind
	switch choice := g.number(10); {
	case choice == 9, depth > 0 && choice > 3, field.Kind() == protoreflect.BoolKind && choice > 5:
		return g.odd(field, depth)
	case choice == 8, field.Name() == "request_id" && choice > 0:
		return protoreflect.Value{}
	case known.IsValid() && fits(field, known) && (choice != 7 || !isText):
		return known
	case isText && (choice == 7 || field.Index() < 2):
		return protoreflect.ValueOfString(string(rune('a' + g.number(26))))
	}
	return protoreflect.Value{}
}

func (g *generator) odd(field protoreflect.FieldDescriptor, depth int) protoreflect.Value {
	switch field.Kind() {
	case protoreflect.StringKind:
		// gRPC itself refuses other strings, before any code of Tenure runs.
		return protoreflect.ValueOfString(strings.ToValidUTF8(g.text(g.from[field.Name()]), "?"))
	case protoreflect.BytesKind:
		return protoreflect.ValueOfBytes([]byte(g.text(protoreflect.Value{})))
	case protoreflect.BoolKind:
		return protoreflect.ValueOfBool(true)
	case protoreflect.EnumKind:
		return protoreflect.ValueOfEnum(protoreflect.EnumNumber(g.number(6) - 1))
	case protoreflect.MessageKind:
		return protoreflect.ValueOfMessage(g.inner(field.Message(), depth+1))
	}
	n := pick(g, oddNumbers)
	float := pick(g, []float64{float64(n), 0.5, math.NaN(), math.Inf(1), math.Inf(-1)})
	for _, candidate := range []any{n, int32(n), uint64(n), uint32(n), float, float32(float)} {
		if value := protoreflect.ValueOf(candidate); fits(field, value) {
			return value
		}
	}
	panic("no value for " + field.FullName())
}

// text is awkward, long, the fuzzer's own, or a known one that is cut short or has one byte changed.
func (g *generator) text(known protoreflect.Value) string {
	original, _ := known.Interface().(string)
	switch choice := g.number(5); {
	case choice == 0:
		return strings.Repeat("x", pick(g, oddSizes))
	case choice == 1:
		n := min(g.number(40), len(g.data))
		text := string(g.data[:n])
		g.data = g.data[n:]
		return text
	case choice == 2 && original != "":
		return original[:g.number(len(original))]
	case choice == 3 && original != "":
		at := g.number(len(original))
		return original[:at] + string(rune(g.number(128))) + original[at+1:]
	}
	return pick(g, oddTexts)
}

// inner gives a batch real calls to carry, some with bytes that do not decode, and durations that are often valid.
func (g *generator) inner(kind protoreflect.MessageDescriptor, depth int) protoreflect.Message {
	switch {
	case kind.FullName() == "google.protobuf.Duration" && g.number(2) == 0:
		return (&durationpb.Duration{Seconds: pick(g, []int64{0, 1, 86_400}), Nanos: pick(g, []int32{0, 1, 1e8})}).ProtoReflect()
	case kind.FullName() == "tenure.v1.BatchCall" && g.number(4) > 0:
		method := pick(g, suite.Methods())
		request, _ := proto.Marshal(g.message(method.Input(), depth).Interface()) // Its strings are UTF-8.
		if g.number(4) == 0 {
			request = []byte(g.text(protoreflect.Value{}))
		}
		return (&pb.BatchCall{Method: suite.Path(method), Request: request}).ProtoReflect()
	}
	return g.message(kind, depth)
}

func fits(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
	zero := dynamicpb.NewMessage(field.ContainingMessage()).NewField(field)
	if field.IsList() {
		zero = zero.List().NewElement()
	}
	return reflect.TypeOf(zero.Interface()) == reflect.TypeOf(value.Interface())
}

// learn keeps the plain fields of a call that succeeded, however deep they lie.
func (g *generator) learn(messages ...proto.Message) {
	call := values{}
	var collect func(protoreflect.FieldDescriptor, protoreflect.Value) bool
	collect = func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch {
		case field.IsList(), field.IsMap():
		case field.Message() != nil:
			value.Message().Range(collect)
		default:
			call[protoreflect.Name(strings.TrimPrefix(string(field.Name()), "next_"))] = value
		}
		return true
	}
	for _, m := range messages {
		m.ProtoReflect().Range(collect)
	}
	g.known = append(g.known, call)
}
