package loader

import (
	"context"
	"slices"
	"sync"
	"time"

	"tap-mysql/internal/loader/pgtable"
	"tap-mysql/internal/progress"
	"tap-mysql/internal/singer"
)

const (
	// batchBytes is the size at which a batch is closed.
	batchBytes = 4 << 20
	// queueBytes bounds all the tasks, and streamTasks those of one stream. The input waits at either.
	queueBytes  = 32 << 20
	streamTasks = 4
	// taskBytes is what a task counts for beside its message.
	taskBytes = 512
)

// stream is a table with the tasks that wait for it.
type stream struct {
	name     string
	table    *pgtable.Table
	progress *progress.Stream
	// loaded counts the committed records.
	loaded int64

	// These belong to the input: the last SCHEMA's line, and a COLUMNS message that waits for the next.
	schemaLine []byte
	columns    *columnsMessage
	// showsCopies is true if a run of full batches gets a bar.
	showsCopies bool

	// These belong to the queue. The first task is the one that a worker may have.
	tasks   []*task
	copying bool
}

// task is a SCHEMA, an activation or a batch.
type task struct {
	stream *stream
	// line is the first that it holds.
	line int64
	size int

	schema     *pgtable.Schema
	activation *activation
	batch      *pgtable.Batch
	// receipt is confirmed once the task is committed.
	receipt string

	// opened is set while the batch still takes records.
	opened time.Time
}

type activation struct {
	version int64
	member  *singer.Member
}

// queue holds what has been read and is not yet committed.
type queue struct {
	linger time.Duration

	mu sync.Mutex
	// changed wakes everyone who waits. Tasks are large, so that is rare.
	changed *sync.Cond
	streams []*stream
	// waiting lists the streams that have tasks and no worker, longest waiting first.
	waiting []*stream
	// unfinished lists all tasks, in the order of their lines.
	unfinished []*task
	size       int
	// idle counts the workers that have a connection and wait.
	idle int

	states   []state
	receipts map[string]bool

	// full is true while the input waits for room.
	full, hurried, closed, abandoned bool
	inputErr                         error
}

func newQueue(linger time.Duration) *queue {
	q := &queue{linger: linger, receipts: map[string]bool{}}
	q.changed = sync.NewCond(&q.mu)
	return q
}

func (q *queue) update(change func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	change()
	q.changed.Broadcast()
}

// close notes the end of the input. What was read before a bad line is still loaded.
func (q *queue) close(inputErr error) { q.update(func() { q.closed, q.inputErr = true, inputErr }) }

// abandon ends the work after an error.
func (q *queue) abandon() { q.update(func() { q.abandoned = true }) }

func (q *queue) outcome() (streams []*stream, inputErr error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.streams, q.inputErr
}

// tick lets the workers see that a batch has waited long enough.
func (q *queue) tick(ctx context.Context, hurry <-chan struct{}) {
	ticker := time.NewTicker(q.linger)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			q.update(func() {})
		case <-hurry:
			hurry = nil
			q.update(func() { q.hurried = true })
		case <-ctx.Done():
			return
		}
	}
}

func (q *queue) addStream(s *stream) { q.update(func() { q.streams = append(q.streams, s) }) }

// add queues a task that is not a batch.
func (q *queue) add(t *task) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.push(t)
}

// addRecord copies a record into the stream's open batch. fileLine is the input's line unless file is set.
func (q *queue) addRecord(s *stream, text []byte, line int64, file string, fileLine int64) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	var t *task
	if last := len(s.tasks) - 1; last >= 0 {
		t = s.tasks[last]
	}
	if t == nil || t.opened.IsZero() || t.batch.File != file || q.size >= queueBytes {
		t = &task{stream: s, line: line, batch: &pgtable.Batch{File: file}}
		if err := q.push(t); err != nil {
			return err
		}
	}
	grown := t.batch.Add(text, fileLine)
	t.size, q.size = t.size+grown, q.size+grown
	if t.size >= batchBytes {
		t.opened = time.Time{}
		q.changed.Broadcast()
		if s.showsCopies && !s.copying {
			s.copying = true
			s.progress.BeginCopy(0)
		}
	}
	return nil
}

// push waits for room, with the lock held, and puts a task behind the stream's others.
func (q *queue) push(t *task) error {
	s := t.stream
	if last := len(s.tasks) - 1; last >= 0 {
		s.tasks[last].opened = time.Time{}
	}
	for !q.abandoned && (q.size >= queueBytes || len(s.tasks) >= streamTasks) {
		q.full = q.size >= queueBytes
		q.changed.Broadcast()
		q.changed.Wait()
	}
	if q.full = false; q.abandoned {
		return context.Canceled
	}
	if t.batch != nil {
		t.opened = time.Now()
	}
	if len(s.tasks) == 0 {
		q.waiting = append(q.waiting, s)
	}
	t.size += taskBytes
	s.tasks, q.unfinished, q.size = append(s.tasks, t), append(q.unfinished, t), q.size+t.size
	q.changed.Broadcast()
	return nil
}

// take waits for a task, and gives nil when there will be none. With it comes the stream's next batch, if that is
// closed. A worker without a connection leaves the work to an idle one that has.
func (q *queue) take(connected bool) (t *task, next *pgtable.Batch) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if connected {
		q.idle++
		defer func() { q.idle-- }()
	}
	for ; !q.abandoned && !q.drained(); q.changed.Wait() {
		at := q.due()
		if at < 0 || !connected && q.idle > 0 {
			continue
		}
		s := q.waiting[at]
		q.waiting = slices.Delete(q.waiting, at, at+1)
		if len(q.waiting) > 0 {
			q.changed.Broadcast()
		}
		s.tasks[0].opened = time.Time{}
		if len(s.tasks) > 1 && s.tasks[1].opened.IsZero() {
			next = s.tasks[1].batch
		}
		return s.tasks[0], next
	}
	return nil, nil
}

func (q *queue) drained() bool { return q.closed && len(q.unfinished) == 0 }

// due gives the place of a waiting stream whose first task should not wait for more input, or -1.
func (q *queue) due() int {
	oldEnough := time.Now().Add(-q.linger)
	return slices.IndexFunc(q.waiting, func(s *stream) bool {
		return q.full || q.hurried || q.closed || !s.tasks[0].opened.After(oldEnough)
	})
}

// finish notes that a task is committed.
func (q *queue) finish(t *task, confirmed bool) {
	if t.batch != nil {
		t.batch.Release()
	}
	q.update(func() {
		s := t.stream
		if s.tasks = slices.Delete(s.tasks, 0, 1); len(s.tasks) > 0 {
			q.waiting = append(q.waiting, s)
		} else if s.copying && t.size < batchBytes {
			s.copying = false
			s.progress.EndCopy()
		}
		if confirmed && t.receipt != "" {
			q.receipts[t.receipt] = true
		}
		q.size -= t.size
		q.unfinished = slices.DeleteFunc(q.unfinished, func(other *task) bool { return other == t })
	})
}
