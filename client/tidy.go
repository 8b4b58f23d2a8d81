package client

import (
	"context"
	"time"
)

// tidyWait is how long a failed call delays its caller in order to leave things clean.
const tidyWait = 250 * time.Millisecond

// tidy runs a clean-up that outlives ctx. What takes longer than tidyWait goes on in the background.
func (c *Client) tidy(ctx context.Context, clean func(context.Context)) {
	if !c.enter() {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), c.retries.Budget)
	stop := context.AfterFunc(c.retries.Life, cancel)
	go func() {
		defer c.background.Done()
		clean(ctx)
		stop()
		cancel()
	}()
	select {
	case <-ctx.Done():
	case <-time.After(tidyWait):
	}
}
