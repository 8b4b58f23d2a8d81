package codec

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"google.golang.org/protobuf/types/known/durationpb"

	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

// This file has the shortcuts for the usual batch, which has no cancellations and no headers. It is read with a few
// allocations, where protobuf makes four for each call.

// maxEntries is the most calls on a stream. A message with more is left to protobuf, and so costs no more than there.
const maxEntries = 1024

func writeBatch(w *writer, message any) bool {
	switch m := message.(type) {
	case *tenurev1.BatchRequest:
		if len(m.GetCancel()) > 0 || slices.ContainsFunc(m.GetCalls(), hasHeaders) {
			return false
		}
		for _, call := range m.GetCalls() {
			writePart(w, 1, call, writeCall)
		}
	case *tenurev1.BatchResponse:
		for _, answer := range m.GetAnswers() {
			writePart(w, 1, answer, writeAnswer)
		}
	default:
		return false
	}
	return true
}

func hasHeaders(call *tenurev1.BatchCall) bool { return len(call.GetHeaders()) > 0 }

func writeCall(w *writer, call *tenurev1.BatchCall) {
	w.text(1, call.GetMethod())
	w.bytes(2, call.GetRequest())
	writePart(w, 3, call.GetTimeout(), writeDuration)
}

func writeAnswer(w *writer, answer *tenurev1.BatchAnswer) {
	w.varint(1, uint64(answer.GetCall()))
	w.bytes(2, answer.GetResponse())
	w.bytes(3, answer.GetStatus())
}

func readBatch(r reader, message any) (ok bool) {
	switch m := message.(type) {
	case *tenurev1.BatchRequest:
		m.Reset()
		m.Calls, ok = readCalls(r)
	case *tenurev1.BatchResponse:
		m.Reset()
		m.Answers, ok = readAnswers(r)
	}
	return ok
}

func readCalls(r reader) ([]*tenurev1.BatchCall, bool) {
	count, ok := countEntries(r)
	if !ok {
		return nil, false
	}
	r = bytes.Clone(r)
	calls, timeouts, list := make([]tenurev1.BatchCall, count), make([]durationpb.Duration, count), make([]*tenurev1.BatchCall, count)
	var methods recentTexts
	for i := range calls {
		call, fields := &calls[i], r.view(1)
		call.Method, ok = methods.text(fields.view(1))
		call.Request = fields.view(2)
		if timeout := fields.view(3); timeout != nil {
			call.Timeout = &timeouts[i]
			ok = ok && readDuration(timeout, call.GetTimeout())
		}
		if !ok || len(fields) > 0 {
			return nil, false
		}
		list[i] = call
	}
	return list, true
}

func readAnswers(r reader) ([]*tenurev1.BatchAnswer, bool) {
	count, ok := countEntries(r)
	if !ok {
		return nil, false
	}
	r = bytes.Clone(r)
	answers, list := make([]tenurev1.BatchAnswer, count), make([]*tenurev1.BatchAnswer, count)
	for i := range answers {
		answer, fields := &answers[i], r.view(1)
		answer.Call, answer.Response, answer.Status = int32(fields.varint(1)), fields.view(2), fields.view(3)
		if len(fields) > 0 {
			return nil, false
		}
		list[i] = answer
	}
	return list, true
}

// countEntries says how often field 1 is repeated, if the message has nothing else.
func countEntries(r reader) (count int, ok bool) {
	for count < maxEntries && r.view(1) != nil {
		count++
	}
	return count, len(r) == 0
}

// recentTexts lets the calls of a message share the names of their few methods.
type recentTexts [4]string

func (t *recentTexts) text(data []byte) (text string, valid bool) {
	for _, known := range t {
		if known == string(data) {
			return known, true
		}
	}
	copy(t[1:], t[:])
	t[0] = string(data)
	return t[0], utf8.Valid(data)
}
