package store

import (
	"crypto/sha1"
	_ "embed"
	"encoding/hex"
	"strings"
	"sync/atomic"
)

//go:embed prelude.lua
var prelude string

//go:embed receipt.lua
var receiptPrelude string

// Script is a Lua script that returns a status word, then strings and integers: as an array, or packed into one text as
// in receipt.lua, which costs Redis a tenth less in a short script.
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
// Receipt, and returns through remember(), unless a shortcut writes the same receipt itself: see receipt.lua.
func NewOnceScript(sources ...string) *Script {
	script := NewScript(append([]string{receiptPrelude}, sources...)...)
	script.once = true
	return script
}

// observe follows a large reply at once, and forgets it slowly.
func (s *Script) observe(reply Reply) {
	s.replySize.Store(max(int64(sizeOf(reply.fields)+len(reply.packed)), s.replySize.Load()*15/16))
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
