package codec

import (
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
)

// reader is what is left of a message. A field is taken only if it comes next and is well formed, so anything unusual
// is left over. A field that is not taken reads as zero.
type reader []byte

// at holds for fields up to 15, whose tags are one byte.
func (r *reader) at(field protowire.Number, kind protowire.Type) bool {
	return len(*r) > 0 && uint64((*r)[0]) == protowire.EncodeTag(field, kind)
}

func (r *reader) varint(field protowire.Number) uint64 {
	if r.at(field, protowire.VarintType) {
		if value, n := protowire.ConsumeVarint((*r)[1:]); n > 0 {
			*r = (*r)[1+n:]
			return value
		}
	}
	return 0
}

func (r *reader) flag(field protowire.Number) bool { return r.varint(field) != 0 }

// view takes a field without copying it. It is nil only if the field is not taken.
func (r *reader) view(field protowire.Number) reader {
	if r.at(field, protowire.BytesType) {
		if value, n := protowire.ConsumeBytes((*r)[1:]); n > 0 {
			*r = (*r)[1+n:]
			return value[:len(value):len(value)]
		}
	}
	return nil
}

func (r *reader) bytes(field protowire.Number) []byte { return append([]byte(nil), r.view(field)...) }

func (r *reader) text(field protowire.Number) string {
	rest := *r
	value := rest.view(field)
	if !utf8.Valid(value) {
		return ""
	}
	*r = rest
	return string(value)
}

func readPart[Message any](r *reader, field protowire.Number, read func(reader, *Message) bool) *Message {
	rest := *r
	value := rest.view(field)
	if value == nil {
		return nil
	}
	part := new(Message)
	if read(value, part) {
		*r = rest
	}
	return part
}
