package server

// workerCount covers the calls in flight on a busy instance.
const workerCount = 256

// workers run batched calls on goroutines whose stacks have already grown, which saves an eighth of a call's cost. When
// all are busy or blocked, a call gets a goroutine of its own.
type workers chan *batchCall

func startWorkers() workers {
	w := make(workers)
	for range workerCount {
		go func() {
			for call := <-w; call != nil; call = <-w {
				call.run()
			}
		}()
	}
	return w
}

func (w workers) run(call *batchCall) {
	select {
	case w <- call:
	default:
		go call.run()
	}
}

// stop waits for each worker to finish its call. The channel stays open, so a late run is harmless.
func (w workers) stop() {
	for range workerCount {
		w <- nil
	}
}
