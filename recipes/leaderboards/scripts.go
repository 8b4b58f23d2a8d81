package leaderboards

import (
	"embed"

	"github.com/tenure-dev/tenure/internal/store"
)

//go:embed *.lua
var sources embed.FS

var (
	updateScript = store.LoadScript(sources, "update.lua")
	aroundScript = store.LoadScript(sources, "around.lua")
	listScript   = store.LoadScript(sources, "list.lua")
	removeScript = store.LoadScript(sources, "remove.lua")
	deleteScript = store.LoadScript(sources, "delete.lua")
)
