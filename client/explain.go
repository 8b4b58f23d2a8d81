package client

import (
	"context"
	"fmt"
	"unicode/utf8"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// largestField is the limit of the largest field of any request.
const largestField = 1 << 20

// explainingConn names the field at fault when gRPC refuses a request before a server could check it.
type explainingConn struct{ grpc.ClientConnInterface }

func (c explainingConn) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	if err := c.ClientConnInterface.Invoke(ctx, method, request, reply, options...); err != nil {
		return explain(request.(proto.Message), err)
	}
	return nil
}

func explain(request proto.Message, err error) *Error {
	e := fromStatus(err)
	if e.Reason != "" || e.Code != codes.Internal && e.Code != codes.ResourceExhausted {
		return e
	}
	for field, value := range request.ProtoReflect().Range {
		if problem := unsendable(value); problem != "" {
			return invalid(string(field.Name()), problem)
		}
	}
	return e
}

func unsendable(value protoreflect.Value) string {
	size := 0
	switch value := value.Interface().(type) {
	case string:
		if !utf8.ValidString(value) {
			return "must be valid UTF-8"
		}
		size = len(value)
	case []byte:
		size = len(value)
	}
	if size > largestField {
		return fmt.Sprintf("has %d bytes, and no field takes more than %d", size, largestField)
	}
	return ""
}
