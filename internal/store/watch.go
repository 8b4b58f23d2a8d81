package store

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"
)

// Watches reads each watched record once for all its watchers on this instance, so that Redis's work does not grow with
// their number. A record has one reader, a goroutine that lasts while anybody watches. It keeps only the latest state, and
// never waits for a watcher: one that is slow skips to the latest when it comes back.
type Watches[T any] struct {
	store *Store

	mu      sync.Mutex
	readers map[string]*reader[T] // by topic
}

// NewWatches makes the Watches for one sort of record, whose decoded state is T.
func NewWatches[T any](s *Store) *Watches[T] {
	return &Watches[T]{store: s, readers: map[string]*reader[T]{}}
}

// Watch is one watcher's interest in a record.
type Watch[T any] struct {
	// Topic names the record, and is what the scripts that change it pass to wake().
	Partition Partition
	Topic     string
	// Read is given the state that it found last, which is nil at first. It must not change that. The first watcher's
	// Read serves them all, also after that watcher has gone.
	Read func(ctx context.Context, last *T) (Finding[T], error)
	// Send gets the state at once, and again after each change.
	Send func(*Snapshot[T]) error
	// Confirm, which may be nil, is called about once each Recheck in which a read has found no change.
	Confirm func() error
	// Exempt says that the state is kept even if the namespace has used up its memory. It is only for a record of bounded
	// size, of which a namespace has one.
	Exempt bool
}

// Finding is the result of one read.
type Finding[T any] struct {
	// State is nil if the last one still holds in every detail. Size is roughly its bytes.
	State *T
	Size  int
	// Changed says that those who have the last state must be sent this one.
	Changed bool
	// ChangesIn, unless it is zero, is when the record will change without a wake-up, as when a lease lapses.
	ChangesIn time.Duration
}

// Snapshot is a state that all of a record's watchers share. None may change it.
type Snapshot[T any] struct {
	State T

	once    sync.Once
	message any
}

// Message returns what build makes of the state. Only the first watcher to ask builds it.
func (s *Snapshot[T]) Message(build func(T) any) any {
	s.once.Do(func() { s.message = build(s.State) })
	return s.message
}

// reader is one record's. The mutex of its Watches guards the fields from watchers on.
type reader[T any] struct {
	stop context.CancelFunc
	// joined holds a token while a new watcher waits for a read to begin.
	joined chan struct{}

	watchers int
	// nextRead is closed when a read that has not yet begun has ended. news is closed at the next change or confirmation.
	nextRead, news chan struct{}
	latest         *Snapshot[T]
	changes        int
	err            error
}

// Follow runs a watch until it fails. The first state that it sends was read after the call began. The call counts as a
// waiter of its namespace, and fails as Await does. A read that fails ends all the record's watches.
func (ws *Watches[T]) Follow(ctx context.Context, w Watch[T]) error {
	leave, err := ws.store.admitWaiter(ctx)
	if err != nil {
		return err
	}
	defer leave()
	r, event := ws.join(ctx, w)
	defer ws.leave(w.Topic, r)

	for sent := -1; ; {
		select {
		case <-event:
		case <-ws.store.draining:
			return ErrDraining
		case <-ctx.Done():
			return ctx.Err()
		}
		ws.mu.Lock()
		latest, changes, err := r.latest, r.changes, r.err
		event = r.news
		ws.mu.Unlock()
		switch {
		case err != nil:
		case changes != sent:
			sent, err = changes, w.Send(latest)
		case w.Confirm != nil:
			err = w.Confirm()
		}
		if err != nil {
			return err
		}
	}
}

// join returns the record's reader, and a channel that is closed when that has a state for a new watcher.
func (ws *Watches[T]) join(ctx context.Context, w Watch[T]) (*reader[T], chan struct{}) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	r := ws.readers[w.Topic]
	if r == nil {
		r = &reader[T]{joined: make(chan struct{}, 1), nextRead: make(chan struct{}), news: make(chan struct{})}
		ws.readers[w.Topic] = r
		// The reader outlives the call that starts it, so it has its own context, and its own account of memory.
		first := CallerOf(ctx)
		own := &Caller{Namespace: first.Namespace}
		own.Context, r.stop = context.WithCancel(context.Background())
		own.Memory.OpenBeside(&first.Memory)
		go ws.run(own, r, w.Partition, w.Topic, w.Read, w.Confirm != nil, w.Exempt)
	}
	r.watchers++
	select {
	case r.joined <- struct{}{}:
	default:
	}
	return r, r.nextRead
}

func (ws *Watches[T]) leave(topic string, r *reader[T]) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if r.watchers--; r.watchers == 0 {
		ws.retire(topic, r)
	}
}

// retire makes the record's next watcher start a new reader. The caller holds mu.
func (ws *Watches[T]) retire(topic string, r *reader[T]) {
	if r.stop(); ws.readers[topic] == r {
		delete(ws.readers, topic)
	}
}

// run reads a record when a watcher joins, on a wake-up, and otherwise each Recheck. Whatever comes during a read is
// served by the next one, so however much happens, a record has one read in flight.
func (ws *Watches[T]) run(ctx *Caller, r *reader[T], p Partition, topic string,
	read func(context.Context, *T) (Finding[T], error), confirms, exempt bool,
) {
	defer ctx.Memory.Close()
	listeners := ws.store.listeners.add(p, []string{topic})
	defer ws.store.listeners.remove(listeners)
	timer := time.NewTimer(Recheck)
	defer timer.Stop()

	var last *T
	held, lastNews := 0, time.Now()
	for {
		select {
		case <-r.joined:
		case <-listeners[0].woken:
		case <-timer.C:
		case <-ctx.Done():
			return
		}
		thisRead := ws.beginRead(r)
		found, err := readSafely(ctx, read, last)
		if ctx.ForgetReplies(); err == nil && found.State != nil {
			// A state is held decoded, and once more as a message.
			size := 2 * found.Size
			if size <= held || exempt {
				ctx.Memory.Force(size - held)
			} else if !ctx.Memory.Take(size - held) {
				err = ErrNoMemory
			}
			last, held = found.State, size
		}
		// Reads for new watchers can follow each other closely, and the old ones need not hear of each.
		isNews := found.Changed || confirms && time.Since(lastNews) >= Recheck
		if ws.endRead(topic, r, thisRead, found, isNews, err); err != nil {
			return
		}
		if isNews || !confirms {
			lastNews = time.Now()
		}
		timer.Reset(min(Recheck-time.Since(lastNews), cmp.Or(found.ChangesIn, Forever)))
	}
}

// beginRead returns the channel on which those who have joined so far wait.
func (ws *Watches[T]) beginRead(r *reader[T]) (thisRead chan struct{}) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	select {
	case <-r.joined:
	default:
	}
	thisRead, r.nextRead = r.nextRead, make(chan struct{})
	return thisRead
}

func (ws *Watches[T]) endRead(topic string, r *reader[T], thisRead chan struct{}, found Finding[T], isNews bool, err error) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	defer close(thisRead)
	if r.err = err; err != nil {
		ws.retire(topic, r)
		close(r.nextRead)
		close(r.news)
		return
	}
	if found.State != nil {
		r.latest = &Snapshot[T]{State: *found.State}
	}
	if found.Changed {
		r.changes++
	}
	if isNews {
		close(r.news)
		r.news = make(chan struct{})
	}
}

// readSafely turns a panic into an error. The server's recovery does not reach a reader's goroutine, and a damaged record
// must fail only its own watches.
func readSafely[T any](ctx context.Context, read func(context.Context, *T) (Finding[T], error), last *T) (_ Finding[T], err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("reading a watched record: %v", cause)
		}
	}()
	return read(ctx, last)
}
