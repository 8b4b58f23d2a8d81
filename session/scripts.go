package session

import (
	_ "embed"

	"github.com/tenure-dev/tenure/internal/store"
)

var (
	//go:embed record.lua
	recordLua string
	//go:embed begin.lua
	beginLua string
	//go:embed create.lua
	createLua string
	//go:embed depart.lua
	departLua string
	//go:embed login.lua
	loginLua string
	//go:embed get.lua
	getLua string
	//go:embed update.lua
	updateLua string
	//go:embed rotate.lua
	rotateLua string
	//go:embed revoke.lua
	revokeLua string
	//go:embed revoke_all.lua
	revokeAllLua string
	//go:embed members.lua
	membersLua string
	//go:embed list.lua
	listLua string
)

var (
	createScript    = store.NewOnceScript(store.IndexSource, recordLua, beginLua, createLua)
	departScript    = store.NewOnceScript(store.IndexSource, recordLua, departLua)
	loginScript     = store.NewOnceScript(store.IndexSource, recordLua, beginLua, loginLua)
	getScript       = store.NewScript(store.IndexSource, recordLua, getLua)
	updateScript    = store.NewOnceScript(store.IndexSource, recordLua, updateLua)
	rotateScript    = store.NewOnceScript(store.IndexSource, recordLua, rotateLua)
	revokeScript    = store.NewOnceScript(store.IndexSource, recordLua, revokeLua)
	revokeAllScript = store.NewOnceScript(store.IndexSource, recordLua, revokeAllLua)
	membersScript   = store.NewScript(store.IndexSource, membersLua)
	listScript      = store.NewScript(store.IndexSource, recordLua, listLua)
)
