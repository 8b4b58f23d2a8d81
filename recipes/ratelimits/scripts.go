package ratelimits

import (
	_ "embed"

	"github.com/tenure-dev/tenure/internal/store"
)

var (
	//go:embed token_bucket.lua
	tokenBucketLua string
	//go:embed token_bucket_whole.lua
	tokenBucketWholeLua string
	//go:embed fixed_window.lua
	fixedWindowLua string
	//go:embed sliding_window.lua
	slidingWindowLua string
	//go:embed use.lua
	useLua string
	//go:embed peek.lua
	peekLua string
	//go:embed reset.lua
	resetLua string
)

// algorithm is how the allowances of one Algorithm are stored.
type algorithm struct {
	kind      store.Kind
	useAction string
	maxLimit  int64
	use, peek *store.Script
}

func newAlgorithm(kind string, maxLimit int64, source string) *algorithm {
	use, peek := store.NewOnceScript("local using = true", source, useLua), store.NewScript("local using = false", source, peekLua)
	return &algorithm{store.NewKind(kind), "use-" + kind, maxLimit, use, peek}
}

func (a *algorithm) withShortcut(source string) *algorithm {
	return &algorithm{a.kind, a.useAction, a.maxLimit, a.use.WithShortcut(source), a.peek}
}

var (
	tokenBucket = newAlgorithm("rate-bucket", maxCount, tokenBucketLua).withShortcut(tokenBucketWholeLua)
	algorithms  = map[Algorithm]*algorithm{
		0:             tokenBucket,
		TokenBucket:   tokenBucket,
		FixedWindow:   newAlgorithm("rate-window", maxCount, fixedWindowLua),
		SlidingWindow: newAlgorithm("rate-log", maxLogged, slidingWindowLua),
	}
	resetScript = store.NewOnceScript(resetLua)
)
