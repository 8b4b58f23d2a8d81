package codec

import (
	"slices"
	"sync"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
)

// writer builds a message in one pass. It leaves out zero fields.
type writer struct {
	data    []byte
	invalid bool // some text is not UTF-8
}

var spareWriters = sync.Pool{New: func() any { return new(writer) }}

func newWriter() *writer { return spareWriters.Get().(*writer) }

func (w *writer) recycle() {
	w.data, w.invalid = w.data[:0], false
	spareWriters.Put(w)
}

// write reports whether data is now the message.
func (w *writer) write(message any) bool {
	return (writePlain(w, message) || writeBatch(w, message)) && !w.invalid
}

// tag holds for fields up to 15.
func (w *writer) tag(field protowire.Number, kind protowire.Type) []byte {
	return append(w.data, byte(protowire.EncodeTag(field, kind)))
}

func (w *writer) varint(field protowire.Number, value uint64) {
	if value != 0 {
		w.data = protowire.AppendVarint(w.tag(field, protowire.VarintType), value)
	}
}

func (w *writer) flag(field protowire.Number, value bool) {
	w.varint(field, protowire.EncodeBool(value))
}

func (w *writer) bytes(field protowire.Number, value []byte) {
	if len(value) > 0 {
		w.data = protowire.AppendBytes(w.tag(field, protowire.BytesType), value)
	}
}

func (w *writer) text(field protowire.Number, value string) {
	if value != "" {
		w.data = protowire.AppendString(w.tag(field, protowire.BytesType), value)
		w.invalid = w.invalid || !utf8.ValidString(value)
	}
}

// writePart leaves one byte for the part's length, and moves the part along if that is too few.
func writePart[Message any](w *writer, field protowire.Number, part *Message, write func(*writer, *Message)) {
	if part == nil {
		return
	}
	w.data = append(w.tag(field, protowire.BytesType), 0)
	start := len(w.data)
	write(w, part)
	if size := len(w.data) - start; size < 0x80 {
		w.data[start-1] = byte(size)
	} else {
		var length [10]byte
		w.data = slices.Replace(w.data, start-1, start, protowire.AppendVarint(length[:0], uint64(size))...)
	}
}
