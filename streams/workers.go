package streams

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"tap-mysql/internal/keyset"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/singer"
	"tap-mysql/internal/source"
	"tap-mysql/internal/table"
)

// task is reading that one worker does for one stream.
type task struct {
	work *work
	run  func(context.Context, *worker) error
}

// queue hands out tasks. A running task may add more.
type queue struct {
	mu      sync.Mutex
	changed sync.Cond
	waiting []task
	running int
	workers int
}

// take waits for a task, and gives false once none is left or can come.
func (q *queue) take() (task, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.waiting) == 0 && q.running > 0 {
		q.changed.Wait()
	}
	if len(q.waiting) == 0 {
		return task{}, false
	}
	next := q.waiting[0]
	q.waiting = q.waiting[1:]
	q.running++
	return next, true
}

func (q *queue) add(t task) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(q.waiting, t)
	q.changed.Signal()
}

func (q *queue) finished() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.running--
	q.changed.Broadcast()
}

// hasIdleWorker reports whether a new task would start at once.
func (q *queue) hasIdleWorker() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.running+len(q.waiting) < q.workers
}

// runTasks runs the tasks on the workers, and reads the log between their chunks.
func (p *pass) runTasks(ctx context.Context, tasks []task) error {
	if len(tasks) == 0 {
		return nil
	}
	if err := p.tail.connect(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	q := &queue{waiting: tasks, workers: max(p.Run.Parallelism, 1)}
	q.changed.L = &q.mu
	workers, workersCtx := errgroup.WithContext(ctx)
	for range q.workers {
		k := &worker{pass: p, queue: q, Link: p.Dialer.Link(), sink: sink{session: p.session}}
		workers.Go(func() error { return k.serve(workersCtx) })
	}
	finished := make(chan error, 1)
	go func() { finished <- workers.Wait() }()
	const logInterval = 100 * time.Millisecond
	for {
		select {
		case err := <-finished:
			if err != nil {
				return err
			}
			return p.tail.catchUp(ctx)
		case <-time.After(logInterval):
			if err := p.tail.catchUp(ctx); err != nil {
				cancel()
				<-finished
				return err
			}
		}
	}
}

// worker reads chunks on a connection of its own.
type worker struct {
	source.Link
	pass  *pass
	queue *queue
	sink  sink
}

func (k *worker) serve(ctx context.Context) error {
	defer k.HangUp()
	for {
		next, ok := k.queue.take()
		if !ok {
			return nil
		}
		err := ctx.Err()
		if err == nil && !next.work.isStopped() {
			if err = k.run(ctx, next); err != nil {
				err = k.pass.stop(next.work, err)
			}
		}
		k.queue.finished()
		if err != nil {
			return err
		}
	}
}

// run turns a panic into the stream's failure, so that the other streams keep their bookmarks.
func (k *worker) run(ctx context.Context, t task) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			slog.Debug(string(debug.Stack()))
			k.sink.discard()
			k.HangUp()
			err = fmt.Errorf("internal error: %v; run again with --log-level debug and report the output", cause)
		}
	}()
	return t.run(ctx, k)
}

// chunk is what one query gave.
type chunk struct {
	rows, bytes int
	// last holds the query's Extra columns of the last row, if the query reached its limit.
	last keyset.Key
}

// readChunk sends the rows of one query, as records or in a batch file.
func (k *worker) readChunk(ctx context.Context, w *work, query rows.Query, asBatch bool) (chunk, error) {
	conn, err := k.Conn(ctx)
	if err != nil {
		return chunk{}, err
	}
	if err := k.pass.throttle.awaitCalm(ctx, conn); err != nil {
		return chunk{}, err
	}
	if w.follower != nil {
		if err := k.pass.checkServer(conn); err != nil {
			return chunk{}, err
		}
		w.gate.RLock()
		defer w.gate.RUnlock()
	}
	if w.isStopped() {
		return chunk{}, errTableChanged
	}
	c, err := k.sendRows(ctx, conn, w, query, asBatch)
	if err != nil {
		k.sink.discard()
	}
	return c, err
}

func (k *worker) sendRows(ctx context.Context, conn *source.Conn, w *work, query rows.Query, asBatch bool) (c chunk, err error) {
	to, written, run := k.pass.outlet(w), k.sink.written, &k.pass.Run
	if asBatch {
		to.envelope = singer.Envelope{Tail: []byte("\n")}
	}
	paid, payAt := time.Now(), max(run.MaxRowsPerSecond/20, 1)
	err = w.shape.Select(ctx, conn, query, func(encoder *rows.Encoder, cells [][]byte) (err error) {
		if c.rows++; c.rows == query.Limit {
			if c.last, err = encoder.Extra(cells); err != nil {
				return err
			}
		}
		if asBatch {
			if err := k.turnBatch(w, c.rows); err != nil {
				return err
			}
		}
		if run.MaxRowsPerSecond > 0 && c.rows%payAt == 0 {
			if err := k.pass.throttle.pay(ctx, payAt, paid); err != nil {
				return err
			}
		}
		return k.sink.row(to, encoder, cells, opRead, time.Time{})
	})
	if err == nil {
		err = k.deliver()
	}
	if err == nil {
		err = k.pass.throttle.pay(ctx, c.rows%payAt, paid)
	}
	c.bytes = k.sink.written - written
	return c, err
}

// turnBatch starts a new file if the row of this number is the first of one.
func (k *worker) turnBatch(w *work, row int) (err error) {
	settings := k.pass.Run.Batch
	if (row-1)%settings.Rows != 0 {
		return nil
	}
	if err := k.deliver(); err != nil {
		return err
	}
	k.sink.batch, err = singer.CreateBatchFile(settings.Directory, settings.Prefix, w.Name, settings.Gzip)
	return err
}

func (k *worker) deliver() error {
	if err := k.sink.flush(); err != nil || k.sink.batch == nil {
		return err
	}
	batch := k.sink.batch
	k.sink.batch = nil
	return k.pass.out.Batch(batch)
}

// nextLimit sizes the next chunk by bytes, since the time that a chunk takes depends on the target.
func (k *worker) nextLimit(last chunk) int {
	const firstRows, chunkBytes = 1000, 8 << 20
	run := &k.pass.Run
	limit := firstRows
	if last.rows > 0 {
		limit = min(chunkBytes/max(last.bytes/last.rows, 1)+1, 8*last.rows+firstRows)
	}
	return min(limit, orUnlimited(run.ChunkRows), orUnlimited(run.MaxRowsPerSecond))
}

// guessChunk stands in for the last chunk before there is one. It keeps the first small where rows may be huge.
func guessChunk(shape *rows.Shape) chunk {
	huge := []string{"mediumblob", "longblob", "mediumtext", "longtext"}
	if slices.ContainsFunc(shape.Columns, func(column *table.Column) bool { return slices.Contains(huge, column.Type) }) {
		return chunk{rows: 1, bytes: 256 << 10}
	}
	return chunk{}
}

func orUnlimited(limit int) int {
	if limit == 0 {
		return math.MaxInt
	}
	return limit
}
