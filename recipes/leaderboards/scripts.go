package leaderboards

import (
	_ "embed"

	"github.com/tenure-dev/tenure/internal/store"
)

var (
	//go:embed board.lua
	boardSource string
	//go:embed update.lua
	updateSource string
	//go:embed around.lua
	aroundSource string
	//go:embed list.lua
	listSource string
	//go:embed remove.lua
	removeSource string
	//go:embed delete.lua
	deleteSource string

	updateScript = store.NewOnceScript(boardSource, updateSource)
	aroundScript = store.NewScript(boardSource, aroundSource)
	listScript   = store.NewScript(boardSource, listSource)
	removeScript = store.NewOnceScript(boardSource, removeSource)
	deleteScript = store.NewOnceScript(boardSource, deleteSource)
)
