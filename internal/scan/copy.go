package scan

import (
	"context"
	"slices"
	"sync"

	"tap-mysql/internal/emit"
	"tap-mysql/internal/fault"
	"tap-mysql/internal/keyset"
	"tap-mysql/internal/plan"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/step"
	"tap-mysql/internal/table"
)

// Source is the server that a feed's table is read from.
type Source interface {
	rows.Source
	// Describe gives the table as it is now, or nil.
	Describe(ctx context.Context, name table.Name) (*table.Table, error)
	// NextAutoIncrement gives the number that the table's next row would get, or "" if the column is not its AUTO_INCREMENT one.
	NextAutoIncrement(ctx context.Context, name table.Name, column string) (string, error)
}

// Copy is an unfinished copy of a feed's table, as its bookmark has it. Each range is read by one worker at a time.
type Copy struct {
	Work   *plan.Work
	Feed   *emit.Feed
	Source Source
	Format emit.Format
	// Snapshot is set for a table with no key, and is told when its one query sees the table.
	Snapshot Snapshot
	// NoteKey, if it is set, is given the highest replication key of each chunk.
	NoteKey func(token []byte)

	mu     sync.Mutex
	ranges []*RangeCursor
	// left mirrors the ranges, whose cursors belong to their workers.
	left   []keyset.Range
	chunks int
}

// Tasks gives a task for each range that is left.
func (c *Copy) Tasks() []Task {
	c.left = slices.Clone(c.Feed.Bookmark().Copy.Ranges)
	if len(c.left) == 0 {
		return []Task{{feed: c.Feed, run: c.end}} // The parts of a split have read it all.
	}
	tasks := make([]Task, len(c.left))
	for i, r := range c.left {
		c.ranges = append(c.ranges, NewRangeCursor(c.Work.Shape, r))
		tasks[i] = c.task(c.ranges[i], c.firstPage(c.ranges[i]))
	}
	return tasks
}

// firstPage gives nil unless the table is small, and its page has a limit.
func (c *Copy) firstPage(keys *RangeCursor) *early {
	shape := c.Work.Shape
	if !isSmall(shape.Table) || keys.order == nil || c.Snapshot != nil || c.Format != emit.Records {
		return nil
	}
	return newEarly(c.Feed, shape, c.Source, int(shape.Table.EstimatedRows), func(ctx context.Context, k *worker) (Page, error) {
		pager := k.pager(c.Source, shape)
		return (&copyRange{copy: c, worker: k, keys: keys}).Next(ctx, pager.nextRows(pager.guessPage()))
	})
}

func (c *Copy) task(keys *RangeCursor, first *early) Task {
	return Task{feed: c.Feed, early: first, run: func(ctx context.Context, k *worker) error {
		c.noteChunk()
		r := &copyRange{copy: c, worker: k, keys: keys}
		if err := k.pager(first.before(c.Source), c.Work.Shape).Read(ctx, r, func(read func(rows.Visitor) error) (int, error) { return r.deliver(ctx, read) }); err != nil {
			return err
		}
		return r.finish(ctx)
	}}
}

func (c *Copy) noteChunk() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.chunks++; c.chunks == 1 {
		c.Feed.Progress.BeginCopy(c.Work.Shape.Table.EstimatedRows)
	}
}

// replace puts other ranges in the place of one, and saves them all. The last range of a copy stays in the bookmark
// until the copy has been checked and activated.
func (c *Copy) replace(k *worker, old *RangeCursor, with ...*RangeCursor) (isLast bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(with) == 0 && len(c.ranges) == 1 {
		return true, nil
	}
	at, left := slices.Index(c.ranges, old), make([]keyset.Range, len(with))
	for i, keys := range with {
		left[i] = keys.left
	}
	c.ranges, c.left = slices.Replace(c.ranges, at, at+1, with...), slices.Replace(c.left, at, at+1, left...)
	return false, k.buffer.Commit(c.Feed, step.AdvanceCopy(c.Work.Shape, c.left))
}

// copyRange is the Cursor of one worker on one range.
type copyRange struct {
	copy   *Copy
	worker *worker
	keys   *RangeCursor
}

func (r *copyRange) Next(ctx context.Context, rows int) (Page, error) {
	if run := r.worker.pool.run; r.copy.Format == emit.Batch && run.Batch.Rows > 0 {
		rows = min(run.Batch.Rows, orUnlimited(run.ChunkRows), orUnlimited(run.MaxRowsPerSecond))
	}
	page, err := r.keys.Next(ctx, rows)
	if r.copy.NoteKey != nil {
		page.Query.Watched = r.copy.Work.Key.Column
	}
	return page, err
}

func (r *copyRange) Pass(ctx context.Context, page *Page) (more bool, err error) {
	previous := r.keys.left.After
	if more, err = r.keys.Pass(ctx, page); !more || err != nil {
		return false, err
	}
	r.copy.noteChunk()
	if _, err := r.copy.replace(r.worker, r.keys, r.keys); err != nil {
		return false, err
	}
	if err := r.worker.pool.atSafePoint(); err != nil {
		return false, err
	}
	return true, r.share(ctx, previous, page)
}

func (r *copyRange) deliver(ctx context.Context, read func(rows.Visitor) error) (int, error) {
	c := r.copy
	return r.worker.chunk(ctx, c.Feed, c.Work.Shape, c.Format, func(to *emit.Writer) error {
		visit := func(encoder *rows.Encoder, cells [][]byte) error { return to.Row(encoder, cells, emit.Read) }
		if c.NoteKey != nil {
			highest := c.Work.HighestKey(c.Work.Clock)
			visit = watchKey(highest, visit)
			defer func() { c.NoteKey(highest.Token()) }()
		}
		if c.Snapshot != nil {
			return readAtSnapshot(ctx, c.Snapshot, read, visit)
		}
		return read(visit)
	})
}

// share gives the far part of the range to an idle worker, unless the chunks are so small that it would not pay.
func (r *copyRange) share(ctx context.Context, previous keyset.Key, last *Page) error {
	const worthSharing = 1 << 20
	if last.Bytes < worthSharing || !r.worker.queue.hasIdleWorker() {
		return nil
	}
	middle, err := r.keys.findMiddle(ctx, r.copy.Source, previous, last.Rows)
	if err != nil || middle == nil {
		return err
	}
	far := NewRangeCursor(r.copy.Work.Shape, keyset.Range{After: middle, Last: r.keys.left.Last})
	r.keys.left.Last = middle
	if _, err = r.copy.replace(r.worker, r.keys, r.keys, far); err == nil {
		r.worker.queue.add(r.copy.task(far, nil))
	}
	return err
}

func (r *copyRange) finish(ctx context.Context) error {
	c := r.copy
	if isLast, err := c.replace(r.worker, r.keys); !isLast || err != nil {
		return err
	}
	if err := r.checkOrderHeld(ctx); err != nil {
		return err
	}
	return c.end(ctx, r.worker)
}

func (c *Copy) end(_ context.Context, k *worker) error {
	if err := c.Feed.Activate(); err != nil {
		return err
	}
	c.Feed.Progress.EndCopy()
	if err := k.buffer.Commit(c.Feed, step.EndCopy()); err != nil {
		return err
	}
	return k.pool.atSafePoint()
}

// checkOrderHeld catches an ALTER between two chunks that sorted the key another way, so that rows were passed over.
func (r *copyRange) checkOrderHeld(ctx context.Context) error {
	order := r.keys.order
	// Integers have one order, and a chunk fails if they have become anything else.
	if r.copy.chunks < 2 || !slices.ContainsFunc(order, func(c *table.Column) bool { return !c.IsInteger() }) {
		return nil
	}
	now, err := r.copy.Source.Describe(ctx, r.copy.Work.Stream.Table)
	if err == nil && (now == nil || !order.SortsLike(keyset.OrderOf(&now.Definition, order.Names()))) {
		return fault.ErrTableChanged
	}
	return err
}
