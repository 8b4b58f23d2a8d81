package main

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/pluginpb"
)

// source is a small proto, with options like those of options.proto and one RPC.
const source = `
	name: "test.proto" package: "test" syntax: "proto3" dependency: "google/protobuf/descriptor.proto"
	options { go_package: "example.com/test" }
	message_type { name: "Empty" }
	service { name: "DoorService" options {} method { name: "Open" input_type: ".test.Empty" output_type: ".test.Empty" options {} } }
	extension { name: "short_name" number: 5000 type: TYPE_STRING label: LABEL_OPTIONAL extendee: ".google.protobuf.ServiceOptions" }`

const optionFormat = `
	enum_type { name: "Enum%[1]d" value { name: "%[3]s_UNSPECIFIED" number: 0 } value { name: "%[4]s" number: 1 } }
	extension { name: "%[2]s" number: %[1]d type: TYPE_ENUM type_name: ".test.Enum%[1]d" label: LABEL_OPTIONAL
		extendee: ".google.protobuf.MethodOptions" }`

// run generates from source, with every option set except the one named. That is left out, or set to its zero value.
func run(t *testing.T, except string, zero bool) (output string, err error) {
	text := source
	var encoded []byte
	for i, value := range []string{"RIGHTS_OPERATOR", "EFFECT_READS", "RETRY_SAFE", "LANE_LEASE"} {
		prefix, _, _ := strings.Cut(value, "_")
		name, number := strings.ToLower(prefix), protowire.Number(5000+i)
		text += fmt.Sprintf(optionFormat, number, name, prefix, value)
		if name != except || zero {
			encoded = protowire.AppendVarint(protowire.AppendTag(encoded, number, protowire.VarintType), protowire.EncodeBool(name != except))
		}
	}
	var file descriptorpb.FileDescriptorProto
	if err := prototext.Unmarshal([]byte(text), &file); err != nil {
		t.Fatal(err)
	}
	service := file.GetService()[0]
	service.GetMethod()[0].GetOptions().ProtoReflect().SetUnknown(encoded)
	if except != "short_name" {
		service.GetOptions().ProtoReflect().SetUnknown(protowire.AppendString(protowire.AppendTag(nil, 5000, protowire.BytesType), "doors"))
	}
	plugin, err := protogen.Options{}.New(&pluginpb.CodeGeneratorRequest{
		FileToGenerate: []string{file.GetName()},
		ProtoFile:      []*descriptorpb.FileDescriptorProto{protodesc.ToFileDescriptorProto(descriptorpb.File_google_protobuf_descriptor_proto), &file},
	})
	if err != nil {
		t.Fatal(err)
	}
	err = generate(plugin)
	for _, generated := range plugin.Response().GetFile() {
		output += generated.GetContent()
	}
	return output, err
}

func TestOptionsReachTheReferenceAndTheServiceConfig(t *testing.T) {
	output, err := run(t, "", false)
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		`{ "service": "test.DoorService", "method": "Open" }`,
		"- Retry: safe.\n- Rights: a key with the service `doors` and operator rights.\n- Effect: only reads. Lane: lease.\n",
	} {
		if !strings.Contains(output, want) {
			t.Errorf("%q is not in:\n%s", want, output)
		}
	}
}

func TestAnRPCThatLacksAnOptionIsRefused(t *testing.T) {
	for _, option := range []string{"rights", "effect", "retry", "lane", "short_name"} {
		for _, zero := range []bool{false, true} {
			if _, err := run(t, option, zero); err == nil || !strings.Contains(err.Error(), "("+option+")") {
				t.Errorf("without %s (set to zero: %v), the error is %v", option, zero, err)
			}
		}
	}
}
