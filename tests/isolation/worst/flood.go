package worst

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
)

// Flood is many callers, each of whom makes one call after another.
type Flood struct {
	// Done counts the calls that were answered, and Refused those that the server had no capacity for.
	Done, Refused atomic.Int64

	stop    context.CancelFunc
	callers sync.WaitGroup
	failure atomic.Pointer[error]
}

// StartFlood starts callers who each repeat a call until Stop. They are numbered from 0, and so are all their calls.
func StartFlood(ctx context.Context, callers int, call func(ctx context.Context, caller, i int) error) *Flood {
	f := new(Flood)
	ctx, f.stop = context.WithCancel(ctx)
	var calls atomic.Int64
	for caller := range callers {
		f.callers.Go(func() {
			for ctx.Err() == nil {
				switch err := call(ctx, caller, int(calls.Add(1)-1)); {
				case err == nil:
					f.Done.Add(1)
				case ctx.Err() != nil:
				case Refused(err):
					f.Refused.Add(1)
					pause(ctx)
				default:
					f.failure.CompareAndSwap(nil, &err)
					return
				}
			}
		})
	}
	return f
}

// Flood starts the case's callers, over connections to one server. Half of a stream's callers keep it open.
func (c *Call) Flood(conns []*grpc.ClientConn) *Flood {
	return StartFlood(c.site.ctx, cmp.Or(c.Callers, 1000), func(ctx context.Context, caller, i int) error {
		if _, err := c.make(ctx, nth(conns, caller), i, caller%2 == 1); !c.isAnswer(err) {
			return err
		}
		return nil
	})
}

// Cancel abandons the calls that are under way, and does not wait for the callers.
func (f *Flood) Cancel() { f.stop() }

// Stop is Cancel, but waits. It returns the first error that was neither an answer nor a refusal.
func (f *Flood) Stop() error {
	f.stop()
	f.callers.Wait()
	if failure := f.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// pause waits after a refusal, about as long as an SDK does.
func pause(ctx context.Context) {
	select {
	case <-time.After(100 * time.Millisecond):
	case <-ctx.Done():
	}
}
