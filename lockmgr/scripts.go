package lockmgr

import (
	_ "embed"

	"github.com/tenure-dev/tenure/internal/store"
)

var (
	//go:embed record.lua
	recordLua string
	//go:embed grant.lua
	grantLua string
	//go:embed queue.lua
	queueLua string
	//go:embed acquire.lua
	acquireLua string
	//go:embed acquire_free.lua
	acquireFreeLua string
	//go:embed refresh.lua
	refreshLua string
	//go:embed leave.lua
	leaveLua string
	//go:embed release.lua
	releaseLua string
	//go:embed release_free.lua
	releaseFreeLua string
	//go:embed renew.lua
	renewLua string
	//go:embed revoke.lua
	revokeLua string
	//go:embed get.lua
	getLua string
	//go:embed announce.lua
	announceLua string
)

var (
	acquireScript  = store.NewScript(recordLua, grantLua, queueLua, acquireLua).WithShortcut(acquireFreeLua)
	refreshScript  = store.NewScript(queueLua, refreshLua)
	leaveScript    = store.NewScript(queueLua, leaveLua)
	releaseScript  = store.NewScript(recordLua, queueLua, releaseLua).WithShortcut(releaseFreeLua)
	renewScript    = store.NewScript(recordLua, renewLua)
	revokeScript   = store.NewOnceScript(recordLua, grantLua, queueLua, revokeLua)
	getScript      = store.NewScript(recordLua, queueLua, getLua)
	announceScript = store.NewScript(announceLua)
)
