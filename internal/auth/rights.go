// Package auth decides who is calling, in which namespace, and whether they may.
//
// A key file lists the hash of each API key, with its namespace and its rights. A Keyring follows that file, and admits
// a call if the caller's key holds all the Rights that the method needs.
package auth

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

// Rights is a set of bits: what a key may do, or what a method needs. Each service has a bit.
type Rights uint64

const (
	// AnyKey is held by every key.
	AnyKey Rights = 1 << iota
	// operator allows the operator methods of the key's services, profiles, and the choice of any namespace.
	operator
	// firstService is the lowest of the services' bits.
	firstService

	// Public is what a method needs if it can be called without a key.
	Public Rights = 0
	// Closed is held by nobody, even on a server without keys.
	Closed Rights = 1 << 63
)

// serviceRights has each service's bit, by its short name. The bits are never stored, so their order does not matter.
var serviceRights = assignServiceBits()

func assignServiceBits() map[string]Rights {
	bits := map[string]Rights{}
	protoregistry.GlobalFiles.RangeFilesByPackage("tenure.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			if name := ShortName(file.Services().Get(i)); name != "" {
				bit := firstService << len(bits)
				bits[name] = bit
			}
		}
		return true
	})
	return bits
}

// ShortName returns the name that a service's proto gives it for key files and flags, such as "locks".
func ShortName(service protoreflect.Descriptor) string {
	return proto.GetExtension(service.Options(), tenurev1.E_ShortName).(string)
}

// ServiceNames lists the services that an API key can be given.
func ServiceNames() []string { return slices.Sorted(maps.Keys(serviceRights)) }

// Needs returns the rights that a method's proto asks for. A method that does not say is Closed.
func Needs(method protoreflect.MethodDescriptor) Rights {
	declared := proto.GetExtension(method.Options(), tenurev1.E_Rights).(tenurev1.Rights)
	service, named := serviceRights[ShortName(method.Parent())]
	switch {
	case declared == tenurev1.Rights_RIGHTS_ANY_KEY:
		return AnyKey
	case declared == tenurev1.Rights_RIGHTS_SERVICE && named:
		return service
	case declared == tenurev1.Rights_RIGHTS_OPERATOR && named:
		return service | operator
	}
	return Closed
}

// HasOperator reports whether operator rights are in the set.
func (r Rights) HasOperator() bool { return r&operator != 0 }

// parseRights reads a list of services, and perhaps "operator". Somebody may have pasted a key into the list, so the
// error quotes none of it.
func parseRights(names []string) (Rights, error) {
	held := AnyKey
	for _, name := range names {
		right, ok := serviceRights[name]
		if name == "operator" {
			right, ok = operator, true
		}
		if !ok {
			return 0, fmt.Errorf("the rights must be among %s and operator, joined by commas", strings.Join(ServiceNames(), ", "))
		}
		held |= right
	}
	return held, nil
}

// describe names one of a set of missing rights.
func (r Rights) describe() string {
	for name, right := range serviceRights {
		if r&right != 0 {
			return "the service " + name
		}
	}
	return "operator rights"
}
