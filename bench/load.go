package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	manyCallers = 256
	fullWarmUp  = 300 * time.Millisecond
)

// step is what one caller does again and again. It returns the time to report for it.
type step func(context.Context) (time.Duration, error)

// timed makes a step whose whole length is reported.
func timed(work func(context.Context) error) step {
	return func(ctx context.Context) (time.Duration, error) {
		began := time.Now()
		err := work(ctx)
		return time.Since(began), err
	}
}

// load is a set of callers, each of which starts its next step as soon as the last one ends.
type load struct {
	ctx    context.Context
	cancel context.CancelCauseFunc

	measuring, stopping atomic.Bool
	steps               atomic.Int64
	callers             sync.WaitGroup

	mu     sync.Mutex
	times  []time.Duration
	errors []error
}

func newLoad(ctx context.Context) *load {
	d := &load{}
	d.ctx, d.cancel = context.WithCancelCause(ctx)
	return d
}

// drive is the trial of most rows: a caller for each step.
func (l *lab) drive(steps []step) trial {
	return func() (sample, error) {
		d := newLoad(l.ctx)
		d.add(steps)
		return d.measure(l)
	}
}

func (d *load) add(steps []step) {
	for _, s := range steps {
		d.callers.Go(func() { d.call(s) })
	}
}

// call keeps the time of every step that ends after the warm-up, however late. Otherwise a caller that a lock starves
// for the whole run would leave no trace.
func (d *load) call(s step) {
	// With a context each, callers do not contend for their parent's mutex.
	ctx, cancel := context.WithCancel(d.ctx)
	defer cancel()
	var times []time.Duration
	var err error
	for err == nil && !d.stopping.Load() {
		var took time.Duration
		if took, err = s(ctx); err == nil && d.measuring.Load() {
			times = append(times, took)
			d.steps.Add(1)
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.times = append(d.times, times...)
	if err != nil {
		d.errors = append(d.errors, err)
		d.stopping.Store(true)
	}
}

// measure warms up, counts steps for the lab's duration, and stops the callers.
func (d *load) measure(l *lab) (sample, error) {
	s, err := d.count(l)
	if err := errors.Join(d.stop(), err); err != nil {
		return sample{}, err
	}
	slices.Sort(d.times)
	s.P50, s.P99, s.Max = millis(percentile(d.times, 50)), millis(percentile(d.times, 99)), millis(percentile(d.times, 100))
	return s, nil
}

func (d *load) count(l *lab) (sample, error) {
	runtime.GC() // of the last contender's garbage
	if err := sleep(d.ctx, min(fullWarmUp, l.duration)); err != nil {
		return sample{}, err
	}
	stopProfiles, err := l.startProfiles()
	if err != nil {
		return sample{}, err
	}
	before, beforeErr := l.cpuTimes()
	began := time.Now()
	d.measuring.Store(true)
	sleepErr := sleep(d.ctx, l.duration)
	steps, elapsed := float64(d.steps.Load()), time.Since(began)
	after, afterErr := l.cpuTimes()
	d.stopping.Store(true)
	if err := errors.Join(beforeErr, sleepErr, afterErr, stopProfiles()); err != nil {
		return sample{}, err
	}
	if steps == 0 {
		return sample{}, fmt.Errorf("no step ended in %v", l.duration)
	}
	s := sample{Value: steps / elapsed.Seconds(), CPU: map[string]float64{}}
	for role, seconds := range after {
		s.CPU[role] = (seconds - before[role]) * 1e6 / steps
	}
	return s, nil
}

// stop lets each caller end its step, and fails if any step did.
func (d *load) stop() error {
	defer d.cancel(nil)
	d.stopping.Store(true)
	defer time.AfterFunc(patience, func() { d.cancel(errors.New("callers hung")) }).Stop()
	d.callers.Wait()
	if len(d.errors) > 0 {
		return errors.Join(context.Cause(d.ctx), fmt.Errorf("%d steps failed, the first with: %w", len(d.errors), d.errors[0]))
	}
	return nil
}

// fill calls add, from many callers at once, with each number from first up to but not including end.
func fill(ctx context.Context, first, end int, add func(ctx context.Context, i int) error) error {
	g, ctx := errgroup.WithContext(ctx)
	for caller := range manyCallers {
		g.Go(func() (err error) {
			for i := first + caller; i < end && err == nil; i += manyCallers {
				err = add(ctx, i)
			}
			return err
		})
	}
	return g.Wait()
}

func millis(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
