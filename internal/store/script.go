package store

import (
	"crypto/sha1"
	_ "embed"
	"encoding/hex"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

//go:embed prelude.lua
var prelude string

//go:embed receipt.lua
var receiptPrelude string

// Script is a Lua script that returns an array: a status word, then strings and integers.
type Script struct {
	source string
	sha    string
	once   bool
	// replySize is a running estimate of the bytes in its reply, by which pipelines are cut.
	replySize atomic.Int64
}

// NewScript joins prelude.lua and the given sources: shared functions first, the script's own body last.
func NewScript(sources ...string) *Script {
	return scriptOf(prelude + "\n" + strings.Join(sources, "\n"))
}

// WithShortcut puts a common case before all else, the prelude included. Lua defines a script's functions anew on each
// run, and that and reading the clock cost as much as several commands.
func (s *Script) WithShortcut(source string) *Script {
	script := scriptOf(source + "\n" + s.source)
	script.once = s.once
	return script
}

func scriptOf(source string) *Script {
	sum := sha1.Sum([]byte(source))
	return &Script{source: source, sha: hex.EncodeToString(sum[:])}
}

// NewOnceScript is NewScript for a write that the record itself could not recognise as a repeat. It is run with a
// Receipt, and returns through remember(): see receipt.lua.
func NewOnceScript(sources ...string) *Script {
	script := NewScript(append([]string{receiptPrelude}, sources...)...)
	script.once = true
	return script
}

// observe follows a large reply at once, and forgets it slowly.
func (s *Script) observe(reply Reply) {
	s.replySize.Store(max(int64(sizeOf(reply.fields)), s.replySize.Load()*15/16))
}

// sizeOf counts the bytes of the texts among values.
func sizeOf(values []any) (size int) {
	for _, value := range values {
		switch value := value.(type) {
		case []byte:
			size += len(value)
		case string:
			size += len(value)
		case *string:
			size += len(*value)
		}
	}
	return size
}

// Reply is what a script returned. Fields are numbered from 0, after the status.
type Reply struct {
	Status string
	// SentAt is no later than the moment when the script ran, so a TTL counted from it cannot end too late.
	SentAt time.Time
	// Resent says that an earlier send had an unknown outcome, so this may be the answer to a repeat.
	Resent bool

	fields []any
}

func newReply(j *job, resent bool) Reply {
	values := j.cmd.Val().([]any)
	return Reply{Status: values[0].(string), fields: values[1:], SentAt: j.sentAt, Resent: resent}
}

// Len is the number of fields.
func (r Reply) Len() int { return len(r.fields) }

// Text is a string field.
func (r Reply) Text(i int) string { return r.fields[i].(string) }

// Texts are the fields from i on, which must be strings.
func (r Reply) Texts(i int) []string {
	var texts []string
	for ; i < len(r.fields); i++ {
		texts = append(texts, r.Text(i))
	}
	return texts
}

// Int is an integer field, or a text of digits: Lua cannot hold every int64.
func (r Reply) Int(i int) int64 {
	if digits, ok := r.fields[i].(string); ok {
		return Number(digits)
	}
	return r.fields[i].(int64)
}

// Duration is a field that counts milliseconds.
func (r Reply) Duration(i int) time.Duration { return time.Duration(r.Int(i)) * time.Millisecond }

// Number reads digits that a script wrote. Anything else means damaged data, and the panic fails the one call.
func Number(digits string) int64 {
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		panic("store: a stored number is damaged")
	}
	return n
}
