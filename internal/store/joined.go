package store

import (
	"strings"
	"testing/fstest"
)

// IndexSource holds the Lua functions for a subject's index, for scripts that are joined by NewScript.
const IndexSource = "local listed = include('store/index.lua')\nlocal function with(reply, extra)\n" +
	"  for _, field in ipairs(extra) do reply[#reply + 1] = field end\n  return reply\nend\n" +
	"local live, prune, fit, enlist, delist, clear = live_members, drop_expired, expire_with_last_member, " +
	"add_member, remove_member, clear_index"

const prelude = `local now = include('store/clock.lua')
local int = include('store/numbers.lua')
local need_room = include('store/memory.lua')
local wake = include('store/wake.lua')
local keep_working, number = allow_writes_when_full, number_at
`

// NewScript joins all shared functions and the given sources, for scripts that do not name their includes.
func NewScript(sources ...string) *Script {
	return LoadScript(fstest.MapFS{"joined": {Data: []byte(prelude + strings.Join(sources, "\n"))}}, "joined")
}

// NewOnceScript is NewScript with receipt.lua.
func NewOnceScript(sources ...string) *Script {
	return NewScript(append([]string{"local remember = include('store/receipt.lua')"}, sources...)...)
}

// WithShortcut puts a common case before all else.
func (s *Script) WithShortcut(source string) *Script {
	script := ForeignScript(source + "\n" + s.source)
	script.hasReceipt = s.hasReceipt
	return script
}
