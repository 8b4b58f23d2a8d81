package jobs

import (
	_ "embed"

	"github.com/tenure-dev/tenure/internal/store"
)

var (
	//go:embed queue.lua
	queueSource string
	//go:embed schedule.lua
	scheduleSource string
	//go:embed cancel.lua
	cancelSource string
	//go:embed claim.lua
	claimSource string
	//go:embed resume.lua
	resumeSource string
	//go:embed extend.lua
	extendSource string
	//go:embed acknowledge.lua
	acknowledgeSource string
	//go:embed fail.lua
	failSource string
	//go:embed count.lua
	countSource string
	//go:embed list_dead.lua
	listDeadSource string
	//go:embed requeue.lua
	requeueSource string

	scheduleScript    = store.NewOnceScript(queueSource, scheduleSource)
	cancelScript      = store.NewOnceScript(queueSource, cancelSource)
	claimScript       = store.NewOnceScript(queueSource, claimSource)
	resumeScript      = store.NewScript(queueSource, resumeSource)
	extendScript      = store.NewScript(queueSource, extendSource)
	acknowledgeScript = store.NewOnceScript(queueSource, acknowledgeSource)
	failScript        = store.NewOnceScript(queueSource, failSource)
	countScript       = store.NewScript(queueSource, countSource)
	listDeadScript    = store.NewScript(queueSource, listDeadSource)
	requeueScript     = store.NewOnceScript(queueSource, requeueSource)
)
