package tokens

import (
	_ "embed"

	"github.com/tenure-dev/tenure/internal/store"
)

var (
	//go:embed record.lua
	recordLua string
	//go:embed issue.lua
	issueLua string
	//go:embed peek.lua
	peekLua string
	//go:embed spend.lua
	spendLua string
	//go:embed revoke_all.lua
	revokeAllLua string
	//go:embed issue_code.lua
	issueCodeLua string
	//go:embed consume_code.lua
	consumeCodeLua string
)

var (
	issueScript       = store.NewOnceScript(store.IndexSource, issueLua)
	peekScript        = store.NewScript(store.IndexSource, recordLua, peekLua)
	spendScript       = store.NewOnceScript(store.IndexSource, recordLua, spendLua)
	revokeAllScript   = store.NewOnceScript(store.IndexSource, revokeAllLua)
	issueCodeScript   = store.NewOnceScript(issueCodeLua)
	consumeCodeScript = store.NewOnceScript(consumeCodeLua)
)
