package counters

import (
	_ "embed"

	"github.com/tenure-dev/tenure/internal/store"
)

var (
	//go:embed add.lua
	addLua string
	//go:embed get.lua
	getLua string
	//go:embed reset.lua
	resetLua string
	//go:embed add_member.lua
	addMemberLua string
	//go:embed remove_member.lua
	removeMemberLua string
	//go:embed get_members.lua
	getMembersLua string
	//go:embed reset_members.lua
	resetMembersLua string
)

var (
	addScript          = store.NewOnceScript(addLua)
	getScript          = store.NewScript(getLua)
	resetScript        = store.NewOnceScript(resetLua)
	addMemberScript    = store.NewOnceScript(addMemberLua)
	removeMemberScript = store.NewOnceScript(removeMemberLua)
	getMembersScript   = store.NewScript(getMembersLua)
	resetMembersScript = store.NewOnceScript(resetMembersLua)
)
