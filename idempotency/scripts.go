package idempotency

import (
	_ "embed"

	"github.com/tenure-dev/tenure/internal/store"
)

var (
	//go:embed record.lua
	recordLua string
	//go:embed begin.lua
	beginLua string
	//go:embed extend.lua
	extendLua string
	//go:embed complete.lua
	completeLua string
	//go:embed abandon.lua
	abandonLua string
	//go:embed get.lua
	getLua string
	//go:embed delete.lua
	deleteLua string
)

var (
	beginScript    = store.NewScript(recordLua, beginLua)
	extendScript   = store.NewScript(recordLua, extendLua)
	completeScript = store.NewScript(recordLua, completeLua)
	abandonScript  = store.NewOnceScript(recordLua, abandonLua)
	getScript      = store.NewScript(recordLua, getLua)
	deleteScript   = store.NewOnceScript(recordLua, deleteLua)
)
