package store

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// readsAtOnce is how many scripts one call may have in flight.
const readsAtOnce = 32

// ReadEach calls read with each number below count, several at once so that their scripts share pipelines. It stops at
// the first error.
//
// The call's own reads may be all that takes its namespace's room in the instance. So a read that is refused for overload
// is made again when the others have ended, and only a refusal of that lone read fails the call.
func ReadEach(ctx context.Context, count int, read func(ctx context.Context, i int) error) error {
	var (
		next    atomic.Int64
		mu      sync.Mutex
		refused []int
	)
	take := func() int { return int(next.Add(1)) - 1 }
	readers, readersCtx := errgroup.WithContext(ctx)
	for range min(count, readsAtOnce) {
		readers.Go(func() (err error) {
			// The server's recovery does not reach this goroutine, and a damaged record must fail only the one call.
			defer func() {
				if cause := recover(); cause != nil {
					err = fmt.Errorf("reading one of several records: %v", cause)
				}
			}()
			for i := take(); i < count; i = take() {
				if err := read(readersCtx, i); errors.Is(err, ErrOverloaded) {
					mu.Lock()
					refused = append(refused, i)
					mu.Unlock()
					return nil
				} else if err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err := readers.Wait(); err != nil {
		return err
	}
	for i := take(); i < count; i = take() {
		refused = append(refused, i)
	}
	for _, i := range refused {
		if err := read(ctx, i); err != nil {
			return err
		}
	}
	return nil
}
