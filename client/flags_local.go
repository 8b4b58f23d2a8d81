package client

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/tenure-dev/tenure/client/internal/retry"
	"github.com/tenure-dev/tenure/client/internal/transport"
	tenurev1 "github.com/tenure-dev/tenure/proto/tenure/v1"
)

// flagHeartbeat is how often a server speaks on a watch of flags, changes or not.
const flagHeartbeat = time.Second

// LocalFlags is a copy of a namespace's flags that keeps itself current. Reading it makes no call. While no server
// answers it keeps the last flags that it saw. It is safe for concurrent use.
type LocalFlags struct {
	client  *Client
	state   atomic.Pointer[flagState]
	stop    context.CancelFunc
	stopped chan struct{}
}

// flagState is never changed once it is shared.
type flagState struct {
	flags     map[string]Flag
	confirmed time.Time
	failure   error
}

// FollowFlags reads all flags, and keeps them current until [LocalFlags.Close] or [Client.Close]. ctx limits only the
// first reading.
func (c *Client) FollowFlags(ctx context.Context) (*LocalFlags, error) {
	first, err := call(ctx, c, c.flags.ListFlags, &tenurev1.ListFlagsRequest{})
	if err != nil {
		return nil, err
	}
	if !c.enter() {
		return nil, ErrClosed
	}
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	l := &LocalFlags{client: c, stop: stop, stopped: make(chan struct{})}
	l.confirm(flagsByName(first.GetFlags()))
	go func() {
		defer c.background.Done()
		defer close(l.stopped)
		defer context.AfterFunc(c.open, stop)()
		l.follow(life)
	}()
	return l, nil
}

// Enabled reports whether a flag is on for a subject. One that was never set is off.
func (l *LocalFlags) Enabled(name, subject string) bool {
	flag, _ := l.Lookup(name)
	return flag.Enabled(subject)
}

// Lookup gives a flag, and whether it exists.
func (l *LocalFlags) Lookup(name string) (Flag, bool) {
	flag, ok := l.state.Load().flags[name]
	return flag, ok
}

// Confirmed is when a server last said that the copy was current, which it does about once a second. The error is why
// none has since, if that is known.
func (l *LocalFlags) Confirmed() (time.Time, error) {
	state := l.state.Load()
	return state.confirmed, state.failure
}

// Close stops following. The copy can still be read.
func (l *LocalFlags) Close() {
	l.stop()
	<-l.stopped
}

// follow never gives up, whatever the error: a key or a server can be mended, and a kill switch must then work again.
func (l *LocalFlags) follow(ctx context.Context) {
	defer l.fail(ErrClosed)
	var backoff retry.Backoff
	for ctx.Err() == nil {
		heard, err := transport.Follow(ctx, l.client.flags.WatchFlags, &tenurev1.WatchFlagsRequest{},
			flagHeartbeat, l.client.batcher.AttemptTimeout, l.update)
		l.fail(fromStatus(err))
		if heard {
			backoff = retry.Backoff{}
		}
		select {
		case <-time.After(backoff.Next()):
		case <-ctx.Done():
		}
	}
}

// update takes one message of the watch, and always asks for more.
func (l *LocalFlags) update(reply *tenurev1.WatchFlagsResponse) bool {
	if reply.GetUnchanged() {
		l.confirm(l.state.Load().flags)
	} else {
		l.confirm(flagsByName(reply.GetFlags()))
	}
	return true
}

func (l *LocalFlags) confirm(flags map[string]Flag) {
	l.state.Store(&flagState{flags: flags, confirmed: time.Now()})
}

func (l *LocalFlags) fail(err error) {
	state := *l.state.Load()
	state.failure = err
	l.state.Store(&state)
}

func flagsByName(flags []*tenurev1.Flag) map[string]Flag {
	byName := make(map[string]Flag, len(flags))
	for _, flag := range flags {
		byName[flag.GetName()] = flagOf(flag)
	}
	return byName
}
