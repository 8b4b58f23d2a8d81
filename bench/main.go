// Command bench measures Tenure beside etcd and the Redis lock libraries. Run it with make bench;
// docs/performance.md gives the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"
)

const (
	fullRuns     = 5
	fullDuration = 1500 * time.Millisecond
)

// options are the flags.
type options struct {
	only          string
	runs, shrink  int
	duration      time.Duration
	profile, out  string
	tenure, redis string
	scratch       string
}

// groups lists what is measured, in order. Each has a file.
func groups(o options) []group {
	return []group{lockGroup(), hotGroup(), unaryGroup(), serviceGroup(), limiterGroup(), replicaGroup(), memoryGroup(o), growthGroup(o)}
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if len(os.Args) > 1 && os.Args[1] == serveCommand {
		err = servePeer(ctx, os.Args[2:])
	} else {
		err = benchmark(ctx, parseFlags())
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseFlags() options {
	var o options
	flag.StringVar(&o.only, "only", "", "measure only these `scenarios or rows`, as in spread,hot/tenure")
	flag.IntVar(&o.runs, "runs", fullRuns, "runs of each row")
	flag.DurationVar(&o.duration, "duration", fullDuration, "length of a run, after its warm-up")
	flag.IntVar(&o.shrink, "shrink", 1, "divide the counts of waiters, sessions and records by this, from 1 to 100")
	flag.StringVar(&o.profile, "profile", "", "`folder` for CPU profiles of the callers and the Tenure server, a pair for each run")
	flag.StringVar(&o.out, "out", "", "`folder` for the results, in place of the published ones")
	flag.StringVar(&o.tenure, "tenure", "../bin/tenure", "the tenure `program`")
	flag.StringVar(&o.redis, "redis", "redis-server", "the Redis `program`")
	flag.StringVar(&o.scratch, "scratch", "../bin", "`folder` for the servers' data, on the disk to be measured")
	flag.Parse()
	return o
}

func (o options) check() error {
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("%q is not a flag: choose rows with -only", flag.Arg(0))
	case o.runs < 1 || o.duration <= 0:
		return errors.New("-runs and -duration must be more than 0")
	case o.shrink < 1 || o.shrink > 100:
		return fmt.Errorf("-shrink must be from 1 to 100, not %d", o.shrink)
	}
	return nil
}

// publishes reports whether the run may replace the published figures. A profiler slows what it watches.
func (o options) publishes() bool {
	return o.only == "" && o.runs >= fullRuns && o.duration >= fullDuration && o.shrink == 1 && o.profile == "" && o.out == ""
}

func benchmark(ctx context.Context, o options) error {
	if err := o.check(); err != nil {
		return err
	}
	var scenarios []scenario
	var goals []goal
	for _, g := range groups(o) {
		scenarios, goals = append(scenarios, g.scenarios...), append(goals, g.goals...)
	}
	scenarios, err := choose(scenarios, o.only)
	if err != nil {
		return err
	}
	for _, folder := range slices.DeleteFunc([]string{o.scratch, o.profile, o.out}, func(f string) bool { return f == "" }) {
		if err := os.MkdirAll(folder, 0o755); err != nil {
			return err
		}
	}
	began := time.Now()
	r := results{Date: began.UTC().Format(time.DateOnly), Runs: o.runs, Seconds: o.duration.Seconds()}
	if r.Machine, err = describeMachine(o); err != nil {
		return err
	}
	for _, s := range scenarios {
		t, err := s.measure(ctx, o)
		if err != nil {
			return err
		}
		r.Tables = append(r.Tables, t)
	}
	r.judge(goals)
	fmt.Print("\n", r.markdown())
	fmt.Fprintf(os.Stderr, "\nMeasured in %v.\n", time.Since(began).Round(time.Second))
	return r.save(o)
}
