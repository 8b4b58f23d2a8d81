package batch

// workerCount covers the calls in flight on a busy instance.
const workerCount = 256

// workers is a pool of goroutines that run calls. A new goroutine has to grow its stack for every call, and reusing them
// saves over a third of the CPU time of a lock cycle. When all are busy or blocked, a call gets a new goroutine.
type workers chan *call

func startWorkers() workers {
	w := make(workers)
	for range workerCount {
		go func() {
			for c := <-w; c != nil; c = <-w {
				c.run()
			}
		}()
	}
	return w
}

func (w workers) run(c *call) {
	select {
	case w <- c:
	default:
		go c.run()
	}
}

// stop waits for each worker to finish its call. The channel stays open, so a call that starts later gets a new
// goroutine.
func (w workers) stop() {
	for range workerCount {
		w <- nil
	}
}
