package store

import (
	"context"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// job is one send of one script.
type job struct {
	ctx       context.Context
	cmd       redis.Cmd
	size      int // of the command and its likely reply
	partition Partition
	asking    bool

	// The command's parts. It points at the texts, because an interface holds a pointer without an allocation.
	args  []any
	texts []string

	events chan event
	warned bool // under its node's mu
	// Set before it is finished.
	sentAt time.Time // zero if it was never sent
	err    error
}

// event is what a job's caller is told: late at most once, and then finished.
type event int

const (
	late event = iota
	finished
)

var spareJobs = sync.Pool{New: func() any { return &job{events: make(chan event, 2)} }}

func (s *Store) newJob(ctx context.Context, call *Call, withSource, asking bool) *job {
	j := spareJobs.Get().(*job)
	j.texts = append(j.texts, call.Keys...)
	keys := len(j.texts)
	if call.Script.once {
		j.texts, keys = append(j.texts, call.Receipt.key, call.Receipt.digest), keys+1
	}
	if withSource {
		j.args = append(j.args, "eval", &call.Script.source, keys)
	} else {
		j.args = append(j.args, "evalsha", &call.Script.sha, keys)
	}
	for i := range keys {
		j.args = append(j.args, &j.texts[i])
	}
	j.args = append(j.args, call.Args...)
	if call.Script.once {
		j.args = append(j.args, &j.texts[keys], &s.receiptLife)
	}
	j.ctx, j.cmd, j.partition, j.asking = ctx, *redis.NewCmd(ctx, j.args...), call.Partition, asking
	j.size = sizeOf(j.args) + int(call.Script.replySize.Load())
	return j
}

// await reports whether the job finished before its context ended. It watches the context only once the job is late,
// because that costs a batched call a timer and a channel.
func (j *job) await() bool {
	if <-j.events == finished {
		return true
	}
	select {
	case <-j.events:
		return true
	case <-j.ctx.Done():
		return false
	}
}

func (j *job) warn() {
	if !j.warned {
		j.warned = true
		j.events <- late
	}
}

// finish hands the job back to its caller. Its node must not touch it again.
func (j *job) finish(err error) {
	j.err = err
	j.events <- finished
}

// recycle is for a job whose finish has been awaited.
func (j *job) recycle() {
	clear(j.args)
	clear(j.texts)
	*j = job{args: j.args[:0], texts: j.texts[:0], events: j.events}
	spareJobs.Put(j)
}
