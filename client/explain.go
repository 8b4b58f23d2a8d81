package client

import (
	"cmp"
	"context"
	"fmt"
	"unicode/utf8"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/tenure-dev/tenure/client/internal/transport"
)

// largestField is the limit of the largest field of any request.
const largestField = 1 << 20

// explainingConn names the field at fault when gRPC refuses a request before a server could check it, and the
// cause when no server is ready.
type explainingConn struct {
	channel   *grpc.ClientConn
	readiness *transport.Readiness
}

func (c explainingConn) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	stream, err := c.channel.NewStream(ctx, desc, method, options...)
	if err != nil {
		return nil, c.readiness.Explain(ctx, err)
	}
	return stream, nil
}

func (c explainingConn) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	if err := c.channel.Invoke(ctx, method, request, reply, options...); err != nil {
		return explain(request.(proto.Message), c.readiness.Explain(ctx, err))
	}
	return nil
}

func explain(request proto.Message, err error) *Error {
	e := fromStatus(err)
	if e.Reason != "" || e.Code != codes.Internal && e.Code != codes.ResourceExhausted {
		return e
	}
	return cmp.Or(unsendableIn(request.ProtoReflect()), e)
}

// unsendableIn finds a field that gRPC would refuse, at any depth.
func unsendableIn(message protoreflect.Message) *Error {
	for field, value := range message.Range {
		if e := unsendable(string(field.Name()), value); e != nil {
			return e
		}
	}
	return nil
}

func unsendable(field string, value protoreflect.Value) *Error {
	size := 0
	switch value := value.Interface().(type) {
	case protoreflect.Message:
		return unsendableIn(value)
	case protoreflect.List:
		for i := range value.Len() {
			if e := unsendable(field, value.Get(i)); e != nil {
				return e
			}
		}
	case string:
		if !utf8.ValidString(value) {
			return invalid(field, "must be valid UTF-8")
		}
		size = len(value)
	case []byte:
		size = len(value)
	}
	if size > largestField {
		return invalid(field, fmt.Sprintf("has %d bytes, and no field takes more than %d", size, largestField))
	}
	return nil
}
