package server

import (
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/tenure-dev/tenure/internal/auth"
	"github.com/tenure-dev/tenure/internal/telemetry"
	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

// method is what the interceptors know of an RPC. Most of it comes from the RPC's options in its proto.
type method struct {
	name  string // such as AcquireLock
	needs auth.Rights
	lane  tenurev1.Lane
	// audited marks a change that is logged when an operator's key makes it. The methods that only operators can call
	// are not marked, because their handlers log the change with its details.
	audited bool
	// gate, if set, can refuse a caller who has the rights.
	gate      func() error
	telemetry *telemetry.Method
}

// standardServices has what gRPC's own services need. Their protos cannot have Tenure's options.
var standardServices = map[string]auth.Rights{
	"grpc.health.v1.Health":                    auth.Public,
	"grpc.reflection.v1.ServerReflection":      auth.AnyKey,
	"grpc.reflection.v1alpha.ServerReflection": auth.AnyKey,
}

// describeMethods builds the method table, once all services are registered.
func (s *Server) describeMethods() {
	s.methods = map[string]*method{"": {name: "unknown", needs: auth.Closed, telemetry: s.telemetry.Method("unknown", "")}}
	for service, info := range s.grpc.GetServiceInfo() {
		for _, rpc := range info.Methods {
			found, _ := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(service + "." + rpc.Name))
			if descriptor, ok := found.(protoreflect.MethodDescriptor); ok {
				s.methods["/"+service+"/"+rpc.Name] = s.describeMethod(descriptor)
			}
		}
	}
}

// describeMethod reads an RPC's options. An RPC that lacks any of them is closed to every caller.
func (s *Server) describeMethod(rpc protoreflect.MethodDescriptor) *method {
	service := string(rpc.Parent().FullName())
	effect := proto.GetExtension(rpc.Options(), tenurev1.E_Effect).(tenurev1.Effect)
	retry := proto.GetExtension(rpc.Options(), tenurev1.E_Retry).(tenurev1.Retry)
	lane := proto.GetExtension(rpc.Options(), tenurev1.E_Lane).(tenurev1.Lane)

	m := &method{name: string(rpc.Name()), needs: auth.Closed, lane: lane, gate: s.gates[service]}
	if needs, ok := standardServices[service]; ok {
		m.needs = needs
	} else if effect != 0 && retry != 0 && lane != 0 {
		m.needs = auth.Needs(rpc)
	}
	// Health checks, reflection and the stream that carries a batch are neither traced nor audited.
	spanName := ""
	if m.needs != auth.Public && m.needs != auth.AnyKey {
		spanName = service + "/" + m.name
		m.audited = effect == tenurev1.Effect_EFFECT_WRITES && !m.needs.HasOperator()
	}
	m.telemetry = s.telemetry.Method(m.name, spanName)
	return m
}

// method looks up a path such as /tenure.v1.LockService/AcquireLock. A method that is not in the table is closed.
func (s *Server) method(path string) *method {
	if m := s.methods[path]; m != nil {
		return m
	}
	return s.methods[""]
}
