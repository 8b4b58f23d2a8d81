package events

import (
	_ "embed"

	"github.com/tenure-dev/tenure/internal/store"
)

var (
	//go:embed stream.lua
	streamSource string
	//go:embed group.lua
	groupSource string
	//go:embed publish.lua
	publishSource string
	//go:embed list.lua
	listSource string
	//go:embed get.lua
	getSource string
	//go:embed delete.lua
	deleteSource string
	//go:embed set_group.lua
	setGroupSource string
	//go:embed delete_group.lua
	deleteGroupSource string
	//go:embed consume.lua
	consumeSource string
	//go:embed acknowledge.lua
	acknowledgeSource string
	//go:embed extend.lua
	extendSource string
	//go:embed fail.lua
	failSource string
	//go:embed leave.lua
	leaveSource string
	//go:embed acknowledge_missed.lua
	acknowledgeMissedSource string
	//go:embed list_dead.lua
	listDeadSource string
	//go:embed requeue.lua
	requeueSource string
	//go:embed delete_dead.lua
	deleteDeadSource string

	publishScript           = store.NewOnceScript(streamSource, publishSource)
	listScript              = store.NewScript(streamSource, listSource)
	getScript               = store.NewScript(streamSource, getSource)
	deleteScript            = store.NewOnceScript(streamSource, deleteSource)
	setGroupScript          = store.NewOnceScript(streamSource, setGroupSource)
	deleteGroupScript       = store.NewOnceScript(streamSource, deleteGroupSource)
	consumeScript           = store.NewScript(streamSource, groupSource, consumeSource)
	acknowledgeScript       = store.NewOnceScript(streamSource, groupSource, acknowledgeSource)
	extendScript            = store.NewScript(streamSource, groupSource, extendSource)
	failScript              = store.NewOnceScript(streamSource, groupSource, failSource)
	leaveScript             = store.NewScript(streamSource, groupSource, leaveSource)
	acknowledgeMissedScript = store.NewScript(streamSource, groupSource, acknowledgeMissedSource)
	listDeadScript          = store.NewScript(streamSource, groupSource, listDeadSource)
	requeueScript           = store.NewOnceScript(streamSource, groupSource, requeueSource)
	deleteDeadScript        = store.NewOnceScript(streamSource, groupSource, deleteDeadSource)
)
