package store

import (
	"crypto/sha1"
	"encoding/hex"
	"fmt"
	"io/fs"
	"sync/atomic"
)

// Script is a whole Lua script, as Redis runs it.
//
// It returns a status word followed by strings and integers, which become a Reply. It may return them as an array, or
// packed into one text as receipt.lua describes, which saves Redis a tenth of a short script's time.
//
// Four rules hold in every script:
//   - Redis does not roll back, so nothing that can fail comes after the first write.
//   - While a Cluster moves a slot, a key that is gone cannot be touched again. A script whose keys can all exist at
//     once may run during a move, so it empties a key only with its last command on that key.
//   - When Redis is out of memory, it refuses only a first write that needs memory: see memory.lua.
//   - A key's expiry time can pass while a script runs, and setting that expiry then deletes the key. So a script sets
//     the expiry after it has edited a value in place.
type Script struct {
	source     string
	sha        string
	hasReceipt bool // it includes receipt.lua
	grants     bool // it includes hold.lua
	replySize  atomic.Int64
}

// LoadScript assembles the named file with all that it includes. It is for package variables, so it panics on a mistake.
func LoadScript(files fs.FS, name string) *Script {
	a := assembly{files: files, exports: map[string][]string{}}
	if err := a.add(name); err != nil {
		panic(fmt.Sprintf("store: assembling %s: %v", name, err))
	}
	script := ForeignScript(a.source.String())
	_, script.hasReceipt = a.exports[receiptFile]
	_, script.grants = a.exports[holdFile]
	return script
}

// ForeignScript takes a source as it is, for RunForeign.
func ForeignScript(source string) *Script {
	sum := sha1.Sum([]byte(source))
	return &Script{source: source, sha: hex.EncodeToString(sum[:])}
}

// Source is the text for EVAL.
func (s *Script) Source() string { return s.source }

// SHA is the name for EVALSHA.
func (s *Script) SHA() string { return s.sha }

// observe keeps an estimate of the size of the script's replies. It follows a large one at once, and forgets it slowly.
func (s *Script) observe(reply Reply) {
	s.replySize.Store(max(int64(sizeOf(reply.fields)+len(reply.packed)), s.replySize.Load()*15/16))
}

// Size estimates the bytes of a call and of its reply, so that a backend can bound its pipelines.
func (c Call) Size() int {
	size := sizeOf(c.Args) + int(c.Script.replySize.Load())
	for _, key := range c.Keys {
		size += len(key)
	}
	return size
}

// sizeOf counts the bytes of the texts among values.
func sizeOf(values []any) (size int) {
	for _, value := range values {
		switch value := value.(type) {
		case []byte:
			size += len(value)
		case string:
			size += len(value)
		}
	}
	return size
}
